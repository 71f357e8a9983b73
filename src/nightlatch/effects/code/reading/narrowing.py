"""A test on a file's name, such as `name.endswith(".pyc")`, says which of a folder's files a loop acts on."""

import ast

from nightlatch.effects.code.reading.values import STAR, TO_WILDCARDS, Value, either, options

_SHAPES = {
    **dict.fromkeys(("endswith", "endsWith", "end_with?", "suffix"), "*{}"),
    **dict.fromkeys(("startswith", "startsWith", "start_with?"), "{}*"),
    **dict.fromkeys(("includes", "include?"), "*{}*"),
    **dict.fromkeys(("match", "name"), "{}"),
}


def name_test(test: ast.AST) -> tuple[str, list[str]] | None:
    """The variable that is tested, and the patterns that it matches if the test passes."""
    match test:
        case ast.BoolOp(op=ast.And(), values=parts):
            return next(filter(None, map(name_test, parts)), None)
        case ast.BoolOp(values=parts):
            found = list(filter(None, map(name_test, parts)))
            if len(found) == len(parts) and len({name for name, _ in found}) == 1:
                return found[0][0], [pattern for _, patterns in found for pattern in patterns]
        case ast.Call(func=ast.Attribute(attr="fnmatch") | ast.Name(id="fnmatch"), args=[subject, pattern]):
            return _patterns(subject, "{}", pattern)
        case ast.Call(func=ast.Attribute(value=subject, attr=method), args=[wanted]) if method in _SHAPES:
            return _patterns(subject, _SHAPES[method], wanted)
        case ast.Compare(left=ast.Constant() as part, ops=[ast.In()], comparators=[subject]):
            return _patterns(subject, "*{}*", part)
        case ast.Compare(left=subject, ops=[ast.Eq() | ast.In()], comparators=[wanted]):
            shape = _SHAPES.get(subject.attr) if isinstance(subject, ast.Attribute) else "{}"
            return _patterns(subject, shape, wanted) if shape else None
    return None


def _patterns(subject: ast.expr, shape: str, wanted: ast.expr) -> tuple[str, list[str]] | None:
    if isinstance(subject, ast.Attribute) and subject.attr in ("name", "suffix", "path"):
        subject = subject.value
    parts = wanted.elts if isinstance(wanted, ast.Tuple | ast.List | ast.Set) else [wanted]
    texts = [part.value for part in parts if isinstance(part, ast.Constant) and isinstance(part.value, str)]
    if isinstance(subject, ast.Name) and texts and len(texts) == len(parts):
        return subject.id, [shape.format(text).translate(TO_WILDCARDS) for text in texts]
    return None


def narrowed(value: Value, patterns: list[str]) -> Value:
    return either(
        type(option)(option[:-1] + pattern) if isinstance(option, str) and option.endswith(STAR) else option
        for option in options(value)
        for pattern in patterns
    )
