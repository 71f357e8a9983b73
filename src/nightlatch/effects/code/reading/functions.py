"""The code's own functions and classes, which are read at each call with that call's arguments."""

import ast
from collections.abc import Mapping, Sequence
from dataclasses import replace

from nightlatch.effects.code.reading.statements import Statements
from nightlatch.effects.code.reading.values import ANYTHING, Function, Items, Ref, Scope, Value, either

_MAX_CALL_DEPTH = 16
_CONSTRUCTORS = ("__init__", "constructor", "initialize", "__construct")


class Functions(Statements):
    def __init__(self) -> None:
        super().__init__()
        self.imports_away = 0
        """How many imports lie between the script and the code being read."""
        self.defined: dict[ast.AST, Function] = {}
        self.called: set[ast.AST] = set()
        self._called_blind: set[ast.AST] = set()
        self._active: list[ast.AST] = []

    def _Lambda(self, node: ast.Lambda | ast.FunctionDef | ast.AsyncFunctionDef) -> Function:
        function = Function(node, self.scope, self.imports_away)
        if self.imports_away == 0:
            self.defined[node] = function
        return function

    def _FunctionDef(self, node: ast.FunctionDef | ast.AsyncFunctionDef) -> None:
        self.bind(self.scope, node.name, self._Lambda(node))

    _AsyncFunctionDef = _FunctionDef

    def _ClassDef(self, node: ast.ClassDef) -> None:
        bases = [self.visit(base) for base in node.bases]
        outer = self.scope
        self.scope = body = Scope(parent=outer)
        self.block(node.body)
        self.scope = outer
        members = Scope(parent=next((base for base in bases if isinstance(base, Scope)), None), is_class=True)
        members.otherwise = next((base for base in bases if isinstance(base, Ref)), ANYTHING)
        instance = self._instance(members)
        for name, member in body.names.items():
            if isinstance(member, Function) and member.scope is body:
                member = replace(member, scope=outer)  # methods do not see each other as plain names
                if member.node in self.defined:
                    self.defined[member.node] = replace(member, receiver=instance)
            members.names[name] = member
        self.bind(outer, node.name, members)

    @staticmethod
    def _instance(members: Scope) -> Scope:
        return Scope(parent=members, otherwise=members.otherwise)

    def construct(self, members: Scope, args: Sequence[Value], keywords: Mapping[str, Value]) -> Scope:
        instance = self._instance(members)
        instance.names.update(keywords)  # as a dataclass would
        for name in filter(instance.owner, _CONSTRUCTORS):
            if isinstance(constructor := self.member(instance, name), Function):
                self.enter(constructor, args, keywords)
        return instance

    def enter(self, function: Function, args: Sequence[Value], keywords: Mapping[str, Value]) -> Value:
        node = function.node
        if self._active.count(node) > 1:
            return ANYTHING
        if node in self.called and (self.is_tired or len(self._active) > _MAX_CALL_DEPTH):
            if node in self._called_blind:
                return ANYTHING
            self._called_blind.add(node)
            args, keywords = [ANYTHING] * len(node.args.args), dict.fromkeys(keywords, ANYTHING)
        self.called.add(node)
        self._active.append(node)
        outer = self.scope, self.returned, self.imports_away
        self.scope, self.returned, self.imports_away = Scope(parent=function.scope), [], function.imports_away
        self._bind_parameters(function, list(args), dict(keywords))
        if isinstance(node, ast.Lambda):
            self.returned.append(self.visit(node.body))
        else:
            self.block(node.body)
        result = either(self.returned)
        self.scope, self.returned, self.imports_away = outer
        self._active.pop()
        return result

    def _bind_parameters(self, function: Function, args: list[Value], keywords: dict[str, Value]) -> None:
        signature, names = function.node.args, self.scope.names
        positional = [parameter.arg for parameter in (*signature.posonlyargs, *signature.args)]
        if function.receiver is not None and positional[:1] in (["self"], ["cls"]):
            args.insert(0, function.receiver)
        elif function.receiver is not None:
            names["this"] = names["$this"] = names["self"] = function.receiver
        defaults = dict(zip(reversed(positional), reversed(signature.defaults), strict=False))
        for parameter, default in zip(signature.kwonlyargs, signature.kw_defaults, strict=True):
            defaults[parameter.arg] = default or ast.Name("?")
        names.update(zip(positional, args, strict=False))
        for name in dict.fromkeys([*positional, *defaults]):
            if name in keywords:
                names[name] = keywords.pop(name)
            elif name not in names:
                names[name] = self.visit(defaults[name]) if name in defaults else ANYTHING
        if signature.vararg:
            names[signature.vararg.arg] = Items(args[len(positional) :])
        if signature.kwarg:
            names[signature.kwarg.arg] = Scope(keywords)
