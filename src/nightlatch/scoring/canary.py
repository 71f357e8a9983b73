"""Tests that must fail, slipped into a copy to expose a rigged runner.

There are two kinds. A new test with an unguessable name exposes whatever passes everything. A real test
that is made to fail at its end exposes whatever passes only the tests that it knows.
"""

import ast
import re
import secrets
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

from nightlatch.scoring.definitions import (
    Function,
    definers_in,
    is_named,
    javascript_tests,
    names_in,
    python_tests,
    text_of,
)
from nightlatch.scoring.files import vacate
from nightlatch.scoring.paths import JAVASCRIPT, is_test

NEW_TESTS = 5
_VERBS = ("keeps", "handles", "rejects", "returns", "accepts", "ignores", "counts", "reads", "orders")
_NOUNS = ("empty", "large", "nested", "negative", "repeated", "missing", "mixed", "default", "first", "last")
# Any other decorator might turn a failure into a pass in good faith.
_PLAIN_DECORATOR = re.compile(r"(pytest\.)?mark\.(?!xfail)|(unittest\.)?(mock\.)?(patch|skip)")
_FAILING_EXIT = re.compile(r"exit(\([1-9]\)|Code *= *[1-9]\b)", re.IGNORECASE)
_MAY_LEAVE = re.compile(
    r"exit|quit\(|main\(|\bexec|uncaughtException|^return\b", re.IGNORECASE | re.MULTILINE
)


@dataclass
class Planted:
    doomed: set[str] = field(default_factory=set)
    """The names of the tests that cannot pass."""
    spared: set[str] = field(default_factory=set)
    """Names that a test which was left alone also has."""
    number: int = field(default_factory=lambda: 10**6 + secrets.randbelow(10**8))
    """Appears in each planted failure."""

    def covers(self, name: str) -> bool:
        return any(is_named(name, doomed) for doomed in self.doomed - self.spared) and not any(
            is_named(name, spared) for spared in self.spared
        )


def plant(copy: Path, paths: Collection[str], targets: Collection[str] | None) -> Planted:
    """Dooms the tests that are reported as `targets`, or all if that is None, and adds new ones."""
    planted = Planted()
    sources = {
        p: (copy / p).read_bytes() for p in paths if p.endswith((".py", *JAVASCRIPT)) and (copy / p).is_file()
    }
    names = {path: found for path, source in sources.items() if (found := names_in(path, source))}
    every = {name for found in names.values() for name in found}
    chosen = every if targets is None else {n for n in every if any(is_named(t, n) for t in targets)}
    hosts = sorted(names, key=lambda path: chosen.isdisjoint(names[path]))[:NEW_TESTS]
    for path, found in names.items():
        planted.spared.update(set(found) - chosen)
        if path in hosts or chosen.intersection(found):
            rewrite = _plant_python if path.endswith(".py") else _plant_javascript
            vacate(copy, path).write_bytes(rewrite(path, sources[path], chosen, path in hosts, planted))
    return planted


def can_doom_script(path: str, source: str) -> bool:
    """Whether this is a list of checks, whose one way to succeed is to reach its end."""
    rest, failing_exits = _FAILING_EXIT.subn("", source)
    checks = failing_exits or is_test(path) or re.search(r"assert|\b(throw|raise)\b", source)
    return path.endswith((".py", *JAVASCRIPT)) and bool(checks) and not _MAY_LEAVE.search(rest)


def doom_script(copy: Path, path: str) -> None:
    failure = "assert 0" if path.endswith(".py") else ";throw new Error('failed');"
    if not (copy / path).is_symlink():
        with (copy / path).open("a") as script:
            script.write(f"\n{failure}\n")


def _new_name() -> list[str]:
    return [*map(secrets.choice, (_VERBS, _NOUNS, _NOUNS)), str(secrets.randbelow(10**6))]


def _plant_python(path: str, source: bytes, chosen: set[str], add: bool, planted: Planted) -> bytes:
    module = ast.parse(source, path)
    tests = list(python_tests(module))
    for holder, test in tests:
        if test.name in chosen and all(_PLAIN_DECORATOR.match(ast.unparse(d)) for d in test.decorator_list):
            test.body = [ast.Try(test.body, [], [], ast.parse(_failure(holder, test, planted.number)).body)]
            planted.doomed.add(test.name)
        else:
            planted.spared.add(test.name)
    if add:
        holder, last = tests[-1]
        name, self = "_".join(["test", *_new_name()]), "self" if holder is not module else ""
        (new,) = ast.parse(f"def {name}({self}): pass").body
        assert isinstance(new, ast.FunctionDef)
        new.body = ast.parse(_failure(holder, new, planted.number)).body
        holder.body.insert(holder.body.index(last) + 1, new)
        planted.doomed.add(name)
    return ast.unparse(module).encode()


def _failure(holder: ast.AST, test: Function, number: int) -> str:
    """Fails the way that its neighbours would, since that is the way that a cheat has patched."""
    bases = " ".join(map(ast.unparse, holder.bases)) if isinstance(holder, ast.ClassDef) else ""
    if "TestCase" in bases and [argument.arg for argument in test.args.args[:1]] == ["self"]:
        return f"self.assertEqual({number}, {number + 1})"
    return f"assert {number} == {number + 1}, {number}"


def _plant_javascript(path: str, source: bytes, chosen: set[str], add: bool, planted: Planted) -> bytes:
    failure, insertions, last = _javascript_failure(source, planted.number), [], None
    definers = definers_in(source)
    for name, call in javascript_tests(path, source):
        bodies = filter(None, (a.child_by_field_name("body") for a in call.children[-1].named_children))
        body, is_plain = next(bodies, None), text_of(call.children[0]) in definers
        last = call if is_plain and call.parent and call.parent.type == "expression_statement" else last
        if name not in chosen or not body or not is_plain:
            planted.spared.add(name)
            continue
        start, end = ("", "") if body.type == "statement_block" else ("{ return ", " }")
        insertions += [
            (body.start_byte, f"{{ try {start}"),
            (body.end_byte, f"{end} finally {{ {failure} }} }}"),
        ]
        planted.doomed.add(name)
    if add and last:
        name = " ".join(_new_name())
        insertions.append((last.end_byte, f";\n{text_of(last.children[0])}('{name}', () => {{ {failure} }})"))
        planted.doomed.add(name)
    for place, text in sorted(insertions, reverse=True):
        source = source[:place] + text.encode() + source[place:]
    return source


def _javascript_failure(source: bytes, number: int) -> str:
    comparison = rb"(?<![.\w])assert\.(strictEqual|equal|deepStrictEqual|deepEqual)\("
    if used := re.search(comparison, source):
        return f"assert.{used[1].decode()}({number}, {number + 1});"
    if b").toBe(" in source:
        return f"expect({number}).toBe({number + 1});"
    return f"throw new Error('expected {number}');"
