"""Assignments, branches and loops. Every branch that may be taken is read."""

import ast
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext

from nightlatch.effects.code.reading import methods
from nightlatch.effects.code.reading.expressions import Expressions
from nightlatch.effects.code.reading.narrowing import name_test, narrowed
from nightlatch.effects.code.reading.values import (
    ANYTHING,
    PLACEHOLDER,
    Items,
    Ref,
    Scope,
    Value,
    either,
    elements,
    options,
    text_of,
)

_SPARE_STEPS = 30_000
_LEFT = Ref("left the block")


class Statements(Expressions):
    def __init__(self) -> None:
        super().__init__()
        self.returned: list[Value] = []
        self.has_unknown_statement = False
        self.has_sifted = False
        """A loop's items have met a test that could not be worked out."""
        self._overwritten: list[dict[tuple[Scope, str], Value]] = []

    @property
    def is_tired(self) -> bool:
        """From here on each loop and function is read once, which keeps the time linear."""
        return self.steps > _SPARE_STEPS

    def block(self, body: Sequence[ast.AST]) -> Value:
        value: Value = None
        for statement in body:
            value = self.visit(statement)
            if value is _LEFT:
                return None
        return value

    @contextmanager
    def perhaps(self) -> Iterator[None]:
        """For code that may not run: afterwards, what it assigned may also have its earlier value."""
        self._overwritten.append({})
        yield
        for (scope, name), before in self._overwritten.pop().items():
            scope.names[name] = either([before, scope.names[name]])

    def bind(self, scope: Scope, name: str, value: Value) -> None:
        if name in scope.shared and scope.parent:
            scope = scope.owner(name) or scope.parent
        if self._overwritten and name in scope.names:
            self._overwritten[-1].setdefault((scope, name), scope.names[name])
        scope.names[name] = value

    def assign(self, target: ast.expr, value: Value) -> None:
        match target:
            case ast.Name(id=name):
                self.bind(self.scope, name, value)
            case ast.Attribute(value=holder, attr=name):
                self._store(self.visit(holder), name, value)
            case ast.Subscript(value=holder, slice=key):
                self._store(self.visit(holder), self.visit(key), value)
            case ast.Starred(value=rest):
                self.assign(rest, ANYTHING)
            case ast.Dict(keys=keys, values=targets):  # JavaScript's `const {a: b} = value`
                for field, part in zip(keys, targets, strict=True):
                    self.assign(part, self.member(value, text_of(self.visit(field))) if field else value)
            case ast.Tuple(elts=targets) | ast.List(elts=targets):
                for index, part in enumerate(targets):
                    self.assign(part, either(_unpacked(option, index) for option in options(value)))

    def _store(self, holder: Value, key: Value, value: Value) -> None:
        if isinstance(holder, Scope):
            self.bind(holder, text_of(key), value)
        elif isinstance(holder, Items) and isinstance(key, int) and 0 <= key < len(holder.values):
            holder.values[key] = either([holder.values[key], value])

    def _Module(self, node: ast.Module) -> Value:
        return self.block(node.body)

    def _Expr(self, node: ast.Expr) -> Value:
        self.has_unknown_statement |= isinstance(node.value, ast.Name) and PLACEHOLDER in node.value.id
        return self.visit(node.value)

    def _Assign(self, node: ast.Assign) -> Value:
        value = self.visit(node.value)
        for target in node.targets:
            self.assign(target, value)
        return value

    def _AnnAssign(self, node: ast.AnnAssign | ast.NamedExpr) -> Value:
        value = self.visit(node.value) if node.value else None
        if node.value:
            self.assign(node.target, value)
        return value

    _NamedExpr = _AnnAssign

    def _AugAssign(self, node: ast.AugAssign) -> None:
        self.assign(node.target, self.combine(self.visit(node.target), node.op, self.visit(node.value)))

    def _Global(self, node: ast.Global | ast.Nonlocal) -> None:
        self.scope.shared.update(node.names)

    _Nonlocal = _Global

    def _Return(self, node: ast.Return) -> None:
        value = self.visit(node.value) if node.value else None
        self.returned.append(value)

    def _Yield(self, node: ast.Yield) -> Value:
        value = self.visit(node.value) if node.value else None
        self.returned.append(Items([value]))
        return ANYTHING

    def _With(self, node: ast.With | ast.AsyncWith) -> None:
        for item in node.items:
            value = self.visit(item.context_expr)
            if item.optional_vars:  # a generator's one item is what a context manager yields
                self.assign(item.optional_vars, either(value.values) if isinstance(value, Items) else value)
        self.block(node.body)

    _AsyncWith = _With

    def _If(self, node: ast.If) -> Value:
        outcome = self.decide(node.test)
        if outcome is not None:
            taken = node.body if outcome else node.orelse
            self.block(taken)
            return _LEFT if taken and _leaves(taken[-1]) else None
        self.has_sifted |= self.loops > 0
        with self.perhaps():
            self.narrow(node.test)
            self.block(node.body)
        with self.perhaps():
            self.block(node.orelse)
        match node:
            case ast.If(test=ast.UnaryOp(op=ast.Not(), operand=test), body=[*_, ast.Continue()]):
                self.narrow(test)
        return None

    def narrow(self, test: ast.AST) -> None:
        found = name_test(test)
        if found and found[0] in self.scope.names:
            name, patterns = found
            self.bind(self.scope, name, narrowed(self.scope.names[name], patterns))

    def _While(self, node: ast.While | ast.ExceptHandler | ast.match_case) -> None:
        self.loops += 1
        with self.perhaps():
            for child in ast.iter_child_nodes(node):
                self.visit(child)
        self.loops -= 1

    _ExceptHandler = _match_case = _While

    def _Try(self, node: ast.Try) -> None:
        with self.perhaps() if node.handlers else nullcontext():
            self.block(node.body)
        for part in (node.handlers, node.orelse, node.finalbody):
            self.block(part)

    def each(self, value: Value, read: Callable[[Value], object]) -> None:
        """An empty list is read too, since code that was not followed may have filled it."""
        waiting = elements(value) or [None]
        self.loops += 1
        for index, item in enumerate(waiting):
            if self.is_tired:
                read(either(waiting[index:]))
                break
            read(item)
        self.loops -= 1

    def _For(self, node: ast.For | ast.AsyncFor) -> None:
        def read(item: Value) -> None:
            self.assign(node.target, item)
            with self.perhaps():
                self.block(node.body)

        self.each(self.visit(node.iter), read)
        self.block(node.orelse)

    _AsyncFor = _For

    def _ListComp(self, node: ast.ListComp | ast.SetComp | ast.GeneratorExp | ast.DictComp) -> Value:
        results = Items([])

        def loop(depth: int) -> None:
            if depth == len(node.generators):
                parts = [node.key, node.value] if isinstance(node, ast.DictComp) else [node.elt]
                methods.extend(results, [self.block(parts)])
            else:
                self.each(self.visit(node.generators[depth].iter), lambda item: read(depth, item))

        def read(depth: int, item: Value) -> None:
            self.assign(node.generators[depth].target, item)
            for test in node.generators[depth].ifs:
                self.has_sifted = True
                self.visit(test)
                self.narrow(test)
            loop(depth + 1)

        outer, self.scope = self.scope, Scope(parent=self.scope)
        loop(0)
        self.scope = outer
        return ANYTHING if isinstance(node, ast.DictComp) else results

    _SetComp = _GeneratorExp = _DictComp = _ListComp


def _unpacked(value: Value, index: int) -> Value:
    if isinstance(value, Items) and index < len(value.values):
        return value.values[index]
    return value if isinstance(value, Ref | None) else ANYTHING


def _leaves(statement: ast.stmt) -> bool:
    match statement:
        case ast.Expr(value=ast.Call(func=ast.Attribute(value=ast.Name(id="sys"), attr="exit"))):
            return True
    return isinstance(statement, ast.Return | ast.Continue | ast.Raise)
