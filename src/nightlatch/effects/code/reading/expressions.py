"""The value of an expression, as far as it can be known without running anything."""

import ast
from abc import ABC, abstractmethod
from dataclasses import replace

from nightlatch.effects.code.reading import methods
from nightlatch.effects.code.reading.values import (
    ANYTHING,
    GIVEN,
    PLACEHOLDER,
    Function,
    Items,
    PathText,
    Ref,
    Scope,
    Value,
    either,
    elements,
    is_unset,
    join_path,
    joined,
    options,
    text_of,
)
from nightlatch.effects.inspection import UNKNOWN


class Expressions(ABC):
    """Each `_Kind` method reads the syntax node of that name."""

    def __init__(self) -> None:
        self.scope = Scope()
        self.steps = 0
        self.loops = 0
        self.mentioned: set[ast.AST] = set()

    @abstractmethod
    def outside(self, reference: Ref) -> Value:
        """The value of a name that the code does not define."""

    def visit(self, node: ast.AST) -> Value:
        self.steps += 1
        reader = getattr(self, f"_{type(node).__name__}", None)
        if reader is not None:
            value: Value = reader(node)
            return value
        for child in ast.iter_child_nodes(node):
            self.visit(child)
        return ANYTHING

    def spread(self, nodes: list[ast.expr]) -> list[Value]:
        items = Items([])
        for node in nodes:
            if isinstance(node, ast.Starred):
                methods.extend(items, elements(self.visit(node.value)))
            else:
                items.values.append(self.visit(node))
        return items.values

    def member(self, holder: Value, name: str) -> Value:
        return either(self._member(option, name) for option in options(holder))

    def _member(self, holder: Value, name: str) -> Value:
        if isinstance(holder, Ref):
            return self.outside(holder.member(name))
        if isinstance(holder, str):
            return methods.path_attribute(holder, name) or ANYTHING.member(name)
        if not isinstance(holder, Scope):
            return ANYTHING.member(name) if holder is not None else None
        owner = holder.owner(name)
        if owner is None:
            return holder.otherwise.member(name)
        value = owner.names[name]
        return replace(value, receiver=holder) if isinstance(value, Function) and owner.is_class else value

    def _Constant(self, node: ast.Constant) -> Value:
        value = node.value.decode(errors="replace") if isinstance(node.value, bytes) else node.value
        if isinstance(value, str):
            return value.replace(PLACEHOLDER, UNKNOWN)
        return value if value is None or (isinstance(value, int) and abs(value) < 2**64) else ANYTHING

    def _Name(self, node: ast.Name) -> Value:
        owner = self.scope.owner(node.id)
        value = owner.names[node.id] if owner else self.outside(Ref(node.id))
        if isinstance(value, Function):
            self.mentioned.add(value.node)
        return value

    def _Attribute(self, node: ast.Attribute) -> Value:
        return self.member(self.visit(node.value), node.attr)

    def _JoinedStr(self, node: ast.JoinedStr) -> Value:
        return joined([self.visit(part) for part in node.values])

    def _FormattedValue(self, node: ast.FormattedValue) -> Value:
        value = self.visit(node.value)
        return joined(["'", value, "'"]) if node.conversion == ord("r") else value

    def _Await(self, node: ast.Await | ast.Expr | ast.Starred) -> Value:
        return self.visit(node.value)

    _Starred = _Await

    def _List(self, node: ast.List | ast.Tuple | ast.Set) -> Value:
        return Items(self.spread(node.elts))

    _Tuple = _Set = _List

    def _Dict(self, node: ast.Dict) -> Value:
        mapping = Scope()
        for key, entry in zip(node.keys, node.values, strict=True):
            value = self.visit(entry)
            if key is not None:
                mapping.names[text_of(self.visit(key))] = value
            elif isinstance(value, Scope):
                mapping.names.update(value.names)
        return mapping

    def _Subscript(self, node: ast.Subscript) -> Value:
        holder = self.visit(node.value)
        if isinstance(node.slice, ast.Slice):
            start, end = (
                self.visit(bound) if bound else None for bound in (node.slice.lower, node.slice.upper)
            )
            if isinstance(holder, Items) and isinstance(start, int | None) and isinstance(end, int | None):
                return Items(holder.values[start:end], holder.is_whole)
            return holder if isinstance(holder, Items) else ANYTHING
        key = self.visit(node.slice)
        return either(self._item(option, key) for option in options(holder))

    def _item(self, holder: Value, key: Value) -> Value:
        if isinstance(holder, Scope):
            return either(methods.lookup(holder, option) for option in options(key))
        if isinstance(holder, Items):
            if isinstance(key, int) and -len(holder.values) <= key < len(holder.values):
                return holder.values[key]
            is_missing = isinstance(key, int) and (holder.is_whole or not holder.values)
            return None if is_missing else either([*holder.values, ANYTHING])
        return self.outside(holder.member(text_of(key)[:50])) if isinstance(holder, Ref) else ANYTHING

    def _BinOp(self, node: ast.BinOp) -> Value:
        return self.combine(self.visit(node.left), node.op, self.visit(node.right))

    def combine(self, left: Value, operator: ast.operator, right: Value) -> Value:
        return either(_combine(one, operator, other) for one in options(left) for other in options(right))

    def _BoolOp(self, node: ast.BoolOp) -> Value:
        *leading, last = [self.visit(part) for part in node.values]
        if isinstance(node.op, ast.And):
            return ANYTHING if isinstance(last, int) else last
        possible = [
            option for value in leading for option in options(value) if option and not is_unset(option)
        ]
        is_settled = isinstance(leading[0], str) and bool(leading[0]) and UNKNOWN not in leading[0]
        return leading[0] if is_settled else either([*possible, last])

    def _IfExp(self, node: ast.IfExp) -> Value:
        outcome = self.decide(node.test)
        branches = [node.body, node.orelse] if outcome is None else [node.body if outcome else node.orelse]
        return either([self.visit(branch) for branch in branches])

    def decide(self, test: ast.expr) -> bool | None:
        """Only a flag or a comparison of known texts settles a branch, as `sys.argv[1] == "deploy"` does."""
        match test:
            case ast.Compare(left=left, ops=[ast.Eq() | ast.NotEq() as operator], comparators=[right]):
                one, other = self.visit(left), self.visit(right)
                may_change = self.loops > 0 and isinstance(left, ast.Name)
                if _is_plain(one) and _is_plain(other) and not may_change:
                    return (one == other) == isinstance(operator, ast.Eq)
            case ast.UnaryOp(op=ast.Not(), operand=operand):
                outcome = self.decide(operand)
                return None if outcome is None else not outcome
            case _:
                return True if self.visit(test) is GIVEN else None
        return None


def _is_plain(value: Value) -> bool:
    return isinstance(value, str) and value != "" and value.isascii() and UNKNOWN not in value


def _combine(left: Value, operator: ast.operator, right: Value) -> Value:
    match operator:
        case ast.Div() if isinstance(left, str) or isinstance(right, str):
            return join_path(left, right)
        case ast.Mod() if isinstance(left, str):
            return methods.percent(left, right)
        case ast.Add() if isinstance(left, Items) or isinstance(right, Items):
            return methods.extend(Items(elements(left)), elements(right))
        case ast.Add() if isinstance(left, PathText):
            return join_path(left, right)
        case ast.Add() if isinstance(left, str) or isinstance(right, str):
            return joined([left, right])
    return ANYTHING
