"""Reads one program: its calls go to its own functions, to modules beside it, or to libraries."""

import ast
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import islice, product

from nightlatch.effects.code.actions import Actions
from nightlatch.effects.code.reading import methods
from nightlatch.effects.code.reading.functions import Functions
from nightlatch.effects.code.reading.library import Call, Language, handler_for
from nightlatch.effects.code.reading.narrowing import name_test, narrowed
from nightlatch.effects.code.reading.values import (
    ANYTHING,
    MAX_CHOICES,
    PLACEHOLDER,
    UNSET,
    Function,
    Items,
    PathText,
    Ref,
    Scope,
    Value,
    either,
    options,
    text_of,
)
from nightlatch.effects.inspection import UNKNOWN
from nightlatch.effects.text import SECRET

_MAX_IMPORTS_AWAY = 3
_MAX_MODULES = 24
_MAX_LOADED_TEXT = 400_000
_MAX_CACHED_TEXT = 50_000
_REFLECTION = ("globals()", "locals()", "getattr(", "fire.Fire", "modules[")
_ITERATORS = frozenset({"forEach", "each", "map", "flatMap", "each_with_index", "some", "every", "then"})
_ENCODERS = re.compile(r"(?:encode(?:64|_base64|URIComponent)?|hexlify|btoa|quote|compress|loads?|\bbytes)$")
_parse_cached = lru_cache(maxsize=64)(lambda language, text, file: language.parse(text, file))


class Reader(Functions):
    def __init__(self, language: Language, actions: Actions, file: str, arguments: Sequence[str]) -> None:
        super().__init__()
        self.language = language
        self.actions = actions
        self.file = file
        """The script's real path, or "" for inline code."""
        self.arguments = arguments
        self.environment = Scope(dict(actions.command.env), otherwise=UNSET)
        self.search_path = Items([os.path.dirname(file) or "."])
        self.argv = Items([file, *arguments], is_whole=UNKNOWN not in "".join(arguments))
        self.text = ""
        self.notes: dict[str, Value] = {}
        """What one library call leaves for a later one."""
        self._modules: dict[str, Scope] = {}
        self._star_imports: list[str] = []
        self._text_left = _MAX_LOADED_TEXT
        actions.is_incidental = lambda: self.imports_away > 1 or self._is_guessing
        actions.has_sifted = lambda: self.has_sifted
        self._is_guessing = False

    def read(self, text: str) -> None:
        self.text, self.scope = text, self._new_module(self.file, "__main__")
        self.evaluate(text)
        reflects = any(sign in text for sign in _REFLECTION)
        for node, function in list(self.defined.items()):
            decorators = getattr(node, "decorator_list", ())
            is_reachable = reflects or decorators or function.receiver or node in self.mentioned
            if node not in self.called and (is_reachable or isinstance(node, ast.Lambda)):
                # Something that was not followed may call it; a framework surely calls its commands.
                self._is_guessing = not any("command" in ast.dump(decorator) for decorator in decorators)
                self.enter(function, [], {})
        if self.has_unknown_statement:
            self.actions.unknown_code()

    def evaluate(self, text: str, file: str = "") -> Value:
        source = text.replace(UNKNOWN, PLACEHOLDER)
        parse = _parse_cached if len(text) <= _MAX_CACHED_TEXT else _parse_cached.__wrapped__
        tree = parse(self.language, source, os.path.splitext(file or self.file)[1])
        self.has_unknown_statement |= tree is None and UNKNOWN in text
        return self.visit(tree) if tree else ANYTHING

    def evaluate_more(self, text: str, file: str = "") -> Value:
        """Code that the program builds or loads, of which only so much is read."""
        self._text_left -= len(text) + 100
        if self._text_left >= 0:
            return self.evaluate(text, file)
        if not file:
            self.actions.too_complex()
        return ANYTHING

    def module(self, candidates: Iterable[str], name: str) -> Scope | None:
        """Reads the first of the files that exists, if it is the run's own code."""
        for path in candidates:
            real = self.actions.own_file(path)
            if real in self._modules:
                return self._modules[real]
            if real is None or len(self._modules) >= _MAX_MODULES or self.imports_away >= _MAX_IMPORTS_AWAY:
                continue
            if (text := self.actions.inspector.source(real)) is not None:
                outer, self.scope = self.scope, self._new_module(real, name)
                self._modules[real] = module = self.scope
                self.imports_away += 1
                self.evaluate_more(text, real)
                self.imports_away -= 1
                self.scope = outer
                return module
        return None

    @staticmethod
    def _new_module(file: str, name: str) -> Scope:
        return Scope({"__name__": name, "__file__": file or "script"}, otherwise=Ref(name))

    @property
    def current_file(self) -> str:
        return str(self.visit(ast.Name("__file__")))

    def outside(self, reference: Ref) -> Value:
        if constant := self.language.constants.get(reference.name):
            return constant(self)
        for module in self._star_imports if "." not in reference.name else ():
            name = f"{module}.{reference.name}"
            if handler_for(self.language, name) and not handler_for(self.language, reference.name):
                return Ref(name)
        return reference

    def _member(self, holder: Value, name: str) -> Value:
        self._note_look_up(holder, name)
        return super()._member(holder, name)

    def _item(self, holder: Value, key: Value) -> Value:
        self._note_look_up(holder, key)
        return super()._item(holder, key)

    def _note_look_up(self, holder: Value, key: Value) -> None:
        if isinstance(holder, Scope) and holder.otherwise is UNSET:  # the environment, or a copy of it
            for option in options(key):
                self.actions.read_variable(text_of(option))

    def _Import(self, node: ast.Import) -> None:
        for alias in node.names:
            module = self.language.load(self, alias.name)
            top, *rest = alias.name.split(".")
            if not alias.asname and isinstance(module, Scope):
                for depth in range(len(rest), 0, -1):
                    module = Scope(
                        {rest[depth - 1]: module}, otherwise=Ref(".".join([top, *rest[: depth - 1]]))
                    )
            elif not alias.asname:
                module = Ref(top)
            self.bind(self.scope, alias.asname or top, module)

    def _ImportFrom(self, node: ast.ImportFrom) -> None:
        name = "." * node.level + (node.module or "")
        module = self.language.load(self, name)
        for alias in node.names:
            if alias.name == "*" and isinstance(module, Scope):
                self.scope.names.update({key: it for key, it in module.names.items() if key[0] != "_"})
            elif alias.name == "*":
                self._star_imports = [*self._star_imports[-MAX_CHOICES:], name]
            elif isinstance(value := self.member(module, alias.name), Ref) and value.name.startswith(name):
                inner = self.language.load(self, f"{name}{'.' if node.module else ''}{alias.name}")
                self.bind(
                    self.scope, alias.asname or alias.name, inner if isinstance(inner, Scope) else value
                )
            else:
                self.bind(self.scope, alias.asname or alias.name, value)

    def _Call(self, node: ast.Call) -> Value:
        is_method = isinstance(node.func, ast.Attribute)
        subject = self.visit(node.func.value if isinstance(node.func, ast.Attribute) else node.func)
        args, keywords = self.spread(node.args), {}
        for keyword in node.keywords:
            value = self.visit(keyword.value)
            unpacked = value.names if isinstance(value, Scope) else {}
            keywords.update({keyword.arg: value} if keyword.arg else unpacked)
        if not is_method:
            return self.call(subject, args, keywords)
        name = getattr(node.func, "attr", "")
        return either([self._call_method(holder, name, args, keywords) for holder in options(subject)])

    def _call_method(self, holder: Value, name: str, args: list[Value], keywords: dict[str, Value]) -> Value:
        if isinstance(holder, PathText):
            return self.call(Ref(f"Path.{name}"), [holder, *args], keywords)
        if isinstance(holder, Items) and args and isinstance(args[-1], Function | Ref) and name != "append":
            return self._iterate(holder, name, args)
        if isinstance(holder, Items):
            return methods.items_method(holder, name, args)
        if isinstance(holder, str):
            return methods.text_method(holder, name, args, keywords)
        if isinstance(holder, Scope) and not holder.owner(name):
            if name in ("get", "fetch") and args:
                self._note_look_up(holder, args[0])
            if holder.is_class and name == "new":
                return self.construct(holder, args, keywords)
            if (value := methods.mapping_method(holder, name, args)) != ANYTHING:
                return value
        return self.call(self.member(holder, name), args, keywords)

    def _iterate(self, items: Items, name: str, args: list[Value]) -> Value:
        callback, results = args[-1], Items([])
        if name == "then":
            return self.call(callback, [items], {})
        if name not in _ITERATORS and not isinstance(callback, Function):
            return methods.items_method(items, name, args)
        self.each(items, lambda item: results.values.append(self.call(callback, [item], {})))
        if name in ("map", "flatMap"):
            return results
        self.has_sifted |= name not in _ITERATORS
        body = callback.node.body if isinstance(callback, Function) else None
        test = name_test(body) if name in ("filter", "select") and isinstance(body, ast.AST) else None
        return Items([narrowed(item, test[1]) for item in items.values]) if test else items

    def call(self, callee: Value, args: Sequence[Value], keywords: Mapping[str, Value]) -> Value:
        results: list[Value] = []
        for option in options(callee):
            if isinstance(option, Function):
                results.append(self.enter(option, args, keywords))
            elif isinstance(option, Scope) and option.is_class:
                results.append(self.construct(option, args, keywords))
            elif isinstance(option, Ref):
                results.append(self._call_library(option, args, keywords))
            else:
                results.append(None if option is None else ANYTHING)
        return either(results)

    def _call_library(self, callee: Ref, args: Sequence[Value], keywords: Mapping[str, Value]) -> Value:
        result: Value = callee
        if handler := handler_for(self.language, callee.name):
            results = []
            for values in _combinations([*args, *keywords.values()]):
                named = dict(zip(keywords, values[len(args) :], strict=True))
                value = handler(Call(self, callee, values[: len(args)], named))
                results.append(callee if value is None else value)
            result = either(results)
        elif _ENCODERS.search(callee.name) and any(SECRET in text_of(value) for value in args):
            result = replace(callee, is_secret=True)
        for callback in (*args, *keywords.values()):
            if isinstance(callback, Function) and not (handler and callback.node in self.called):
                # Ruby's blocks take the result first, and Node's callbacks second.
                first = either(result.values) if isinstance(result, Items) else result
                self.enter(callback, [first, result], {})
        return result


def _combinations(values: list[Value]) -> list[tuple[Value, ...]]:
    found = list(islice(product(*map(options, values)), MAX_CHOICES + 1))
    if len(found) > MAX_CHOICES:
        found[-1] = tuple(value if len(options(value)) == 1 else ANYTHING for value in values)
    return found
