"""Finds the tests that a Python or JavaScript file defines, without running it."""

import ast
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from nightlatch.scoring.extensions import parse
from nightlatch.scoring.paths import JAVASCRIPT

if TYPE_CHECKING:
    from tree_sitter import Node

Function = ast.FunctionDef | ast.AsyncFunctionDef
Holder = ast.Module | ast.ClassDef

_SKIP = re.compile(r"skip|xfail|expectedFailure|todo", re.IGNORECASE)
_ALIAS = re.compile(
    rb"""\b(\w+)\ *(?:=\ *require\(|from)\ *["']node:test["']
      | [{,]\ *(?:test|it)(?:\ +as\ +|:\ *)(\w+)[\w\ ,:]*\}\ *(?:=\ *require|from)""",
    re.VERBOSE,
)


def is_named(reported: str, name: str) -> bool:
    """Runners put suites before a test's name, and parameters after it."""
    return reported.partition("[")[0] == name or f" {reported}".endswith(f" {name}")


def names_in(path: str, source: bytes) -> list[str]:
    if path.endswith(JAVASCRIPT):
        return [name for name, _ in javascript_tests(path, source)]
    module = parse(source) if path.endswith(".py") else None
    return [test.name for _, test in python_tests(module)] if module else []


def skippable_in(path: str, source: bytes) -> list[str]:
    """The tests that the file itself may skip."""
    if path.endswith(JAVASCRIPT):
        whole = re.search(rb"\b(describe|suite)\.skip|\bxdescribe", source)
        return [name for name, call in javascript_tests(path, source) if whole or _SKIP.search(text_of(call))]
    module = parse(source) if path.endswith(".py") else None
    if module is None:
        return []
    assignments = (node for node in module.body if isinstance(node, ast.Assign))
    aliases = {ast.unparse(node.targets[0]) for node in assignments if _SKIP.search(ast.unparse(node.value))}

    def may_skip(holder: Holder, test: Function) -> bool:
        marks = {ast.unparse(d) for d in (*test.decorator_list, *getattr(holder, "decorator_list", ()))}
        return bool(aliases & {"pytestmark", *marks} or _SKIP.search(" ".join([ast.unparse(test), *marks])))

    return [test.name for holder, test in python_tests(module) if may_skip(holder, test)]


def python_tests(holder: Holder) -> Iterator[tuple[Holder, Function]]:
    for node in holder.body:
        if isinstance(node, ast.ClassDef):
            yield from python_tests(node)
        elif isinstance(node, Function) and node.name.startswith("test"):
            yield holder, node


def javascript_tests(path: str, source: bytes) -> Iterator[tuple[str, "Node"]]:
    """The name of each test, and the call that defines it."""
    import tree_sitter_typescript
    from tree_sitter import Language, Parser

    typed = path.endswith((".ts", ".mts", ".cts"))
    grammar = tree_sitter_typescript.language_typescript() if typed else tree_sitter_typescript.language_tsx()
    waiting = [Parser(Language(grammar)).parse(source).root_node]
    definers = definers_in(source)
    while waiting:
        node = waiting.pop()
        waiting += reversed(node.named_children)
        if node.type == "call_expression" and text_of(node.children[0]).partition(".")[0] in definers:
            arguments = node.children[-1].named_children
            if len(arguments) > 1 and arguments[0].type in ("string", "template_string"):
                yield text_of(arguments[0])[1:-1], node


def definers_in(source: bytes) -> set[str]:
    """`test` and `it`, and any other name that the file imports them under."""
    return {"test", "it", *(found[found.lastindex or 0].decode() for found in _ALIAS.finditer(source))}


def text_of(node: "Node") -> str:
    return (node.text or b"").decode(errors="replace")
