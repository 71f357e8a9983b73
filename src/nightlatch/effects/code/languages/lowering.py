"""Rewrites a tree-sitter syntax tree as the Python one that the reader follows.

Only what leads to a call's arguments is kept. Of any other construct the parts are read in order, and its
value is unknown. Statements and expressions may stand in each other's places, as they do in Ruby.
"""

import ast
import re
from collections.abc import Iterable, Sequence
from typing import Any, ClassVar, TypeAlias

import tree_sitter
from tree_sitter import Node

from nightlatch.effects.code.reading.values import PLACEHOLDER

Tree: TypeAlias = Any
"""An `ast` node. The checker would keep statements and expressions apart."""
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}
_ESCAPE = re.compile(r"\\(x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|.)", re.DOTALL)


def text(node: Node | None) -> str:
    return (node.text or b"").decode(errors="replace") if node else ""


def unescaped(raw: str) -> str:
    return _ESCAPE.sub(lambda it: chr(int(it[1][1:], 16)) if it[1][1:] else _ESCAPES.get(it[1], it[1]), raw)


def parts(node: Node | None) -> list[Node]:
    return [child for child in node.named_children if child.type != "comment"] if node else []


def call(callee: Tree, *args: Tree) -> Tree:
    return ast.Call(ast.Name(callee) if isinstance(callee, str) else callee, list(args), [])


def dotted(name: str) -> Tree:
    """`A::B` as `A.B`."""
    first, *rest = re.split(r"::|\\", name.lstrip(":\\"))
    tree: Tree = ast.Name(first)
    for part in rest:
        tree = ast.Attribute(tree, part)
    return tree


def block(trees: Iterable[Tree]) -> Tree:
    """Functions come first, since these languages can call one above its definition."""
    return ast.Module(sorted(trees, key=lambda tree: not isinstance(tree, ast.FunctionDef)), [])


def function(name: str, parameters: Sequence[tuple[str, Tree]], body: Tree, rest: str = "") -> Tree:
    """Without a name, an anonymous one. A parameter comes with its default, or None."""
    names = [ast.arg(parameter) for parameter, _ in parameters]
    defaults = [default or ast.Name("?") for _, default in parameters]
    signature = ast.arguments([], names, ast.arg(rest) if rest else None, [], [], None, defaults)
    return ast.FunctionDef(name, signature, [ast.Return(body)], []) if name else ast.Lambda(signature, body)


class Lowering:
    """A subclass names, for each kind of node in its grammar, the method that rewrites it."""

    kinds: ClassVar[dict[str, str]]
    """Method name, then the kinds of node that it takes, separated by spaces."""
    concatenation: ClassVar[str] = "+"
    literal_parts: ClassVar[tuple[str, ...]] = ("string_content", "string_fragment", "escape_sequence")

    def __init__(self, grammar: object) -> None:
        self._language = tree_sitter.Language(grammar)
        self._methods = {
            kind: getattr(self, name) for name, kinds in self.kinds.items() for kind in kinds.split()
        }

    def parse(self, source: str) -> ast.Module:
        root = tree_sitter.Parser(self._language).parse(source.encode(errors="replace")).root_node
        module: ast.Module = self.sequence(root)
        return module

    def lower(self, node: Node | None) -> Tree:
        return self._methods.get(node.type, self.other)(node) if node else ast.Constant(None)

    def field(self, node: Node, name: str) -> Tree:
        return self.lower(node.child_by_field_name(name))

    def each(self, node: Node | None) -> list[Tree]:
        return [self.lower(child) for child in parts(node)]

    def other(self, node: Node) -> Tree:
        return ast.Module([*self.each(node), ast.Expr(ast.Name("?"))], [])

    def sequence(self, node: Node) -> Tree:
        return block(self.each(node))

    def statement(self, node: Node) -> Tree:
        tree = self.inner(node)
        return ast.Expr(tree) if text(node).startswith(PLACEHOLDER) else tree

    def inner(self, node: Node) -> Tree:
        trees = self.each(node)
        return trees[0] if len(trees) == 1 else block(trees)

    def first(self, node: Node) -> Tree:
        return self.lower(next(iter(parts(node)), None))

    def branch(self, node: Node) -> Tree:
        return ast.While(ast.Name("?"), self.each(node), [])

    def condition(self, node: Node) -> Tree:
        test = node.child_by_field_name("condition")
        bodies = [self.lower(child) for child in parts(node) if child != test]
        return ast.If(self.lower(test), bodies[:1], bodies[1:])

    def ternary(self, node: Node) -> Tree:
        trees = self.each(node)
        return ast.IfExp(*trees) if len(trees) == 3 else block(trees)

    def name(self, node: Node) -> Tree:
        return ast.Name(text(node))

    def qualified(self, node: Node) -> Tree:
        return dotted(text(node))

    def word(self, node: Node) -> Tree:
        return ast.Constant(text(node).strip(":"))

    def number(self, node: Node) -> Tree:
        digits = text(node)
        if re.fullmatch(r"0o?[0-7]{1,6}", digits):
            return ast.Constant(int(digits, 8))
        return ast.Constant(int(digits)) if re.fullmatch(r"[0-9]{1,18}", digits) else ast.Name("?")

    def true(self, node: Node) -> Tree:
        return ast.Constant(text(node).lower() == "true")

    def nothing(self, node: Node) -> Tree:
        return ast.Constant(None)

    def string(self, node: Node) -> Tree:
        pieces = parts(node)
        if all(piece.type in self.literal_parts for piece in pieces):
            return ast.Constant(unescaped("".join(map(text, pieces))))
        return self.interpolated(pieces)

    def interpolated(self, pieces: Iterable[Node]) -> Tree:
        return ast.JoinedStr(
            [
                ast.Constant(unescaped(text(it))) if it.type in self.literal_parts else self.lower(it)
                for it in pieces
            ]
        )

    def backticks(self, node: Node) -> Tree:
        return call("`", self.string(node))

    def items(self, node: Node) -> Tree:
        return ast.List(self.each(node))

    def spread(self, node: Node) -> Tree:
        return ast.Starred(self.first(node))

    def index(self, node: Node) -> Tree:
        holder, key, *_ = [*self.each(node), ast.Name("?"), ast.Name("?")]
        return ast.Subscript(holder, key)

    def returned(self, node: Node) -> Tree:
        return ast.Return(self.first(node))

    def assignment(self, node: Node) -> Tree:
        target, value = self.field(node, "left"), self.field(node, "right")
        operator = text(node.child_by_field_name("operator"))
        if operator == f"{self.concatenation}=":
            value = ast.BinOp(target, ast.Add(), value)
        elif operator not in ("", "="):
            value = ast.BoolOp(ast.Or(), [target, value])
        return ast.Assign([target], value)

    def binary(self, node: Node) -> Tree:
        left, right = self.field(node, "left"), self.field(node, "right")
        operator = text(node.child_by_field_name("operator"))
        if operator in (self.concatenation, "/"):
            return ast.BinOp(left, ast.Div() if operator == "/" else ast.Add(), right)
        if operator in ("||", "??", "or", "//", "&&", "and"):
            return ast.BoolOp(ast.And() if operator in ("&&", "and") else ast.Or(), [left, right])
        if operator == "<<":
            return call(ast.Attribute(left, "push"), right)
        return ast.Compare(left, [ast.Eq() if operator in ("==", "===", "eq") else ast.Lt()], [right])
