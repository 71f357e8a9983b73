"""CEL expressions. No other module knows which library evaluates them."""

import logging
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from decimal import Decimal
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from nightlatch.policy.yaml_files import suggest

if TYPE_CHECKING:
    import cel

MAX_LENGTH = 2000
MAX_DEPTH = 50

_SAME_THROUGHOUT = frozenset({"tool", "args", "agent"})
CALL_VARIABLES = _SAME_THROUGHOUT | {"effect"}
VARIABLES = CALL_VARIABLES | {"untrusted", "tainted"}
EFFECT_FIELDS = frozenset(
    {"kind", "rule", "target", "program", "argv", "count", "critical", "sensitive", "undoable"}
)

_SCALARS = (str, int, float, type(None))
_MAPPINGS = (dict, Mapping)  # the first is far quicker to test for
_TYPES = frozenset({"bool", "bytes", "double", "int", "list", "map", "null_type", "string", "type", "uint"})
_ADDED: Mapping[str, Callable[..., Any]] = {
    "lowerAscii": str.lower,
    "upperAscii": str.upper,
    "trim": str.strip,
    "split": str.split,
}
_FUNCTIONS = frozenset(
    {"size", "contains", "startsWith", "endsWith", "matches", *_ADDED}
    | {"bytes", "double", "duration", "dyn", "int", "string", "timestamp", "type", "uint"}
    | {"getFullYear", "getMonth", "getDate", "getDayOfMonth", "getDayOfWeek", "getDayOfYear"}
    | {"getHours", "getMinutes", "getSeconds", "getMilliseconds"}
)
STRING = re.compile(r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'""")
_ASKED = re.compile(r"""["']([^"']*)["']\s*in\s+untrusted""")
_VALUE_ASKED = re.compile(r"\bargs\.(\w+)(?:[\w.()\[\]]*|\.[\w.]*\((\w+),[^,]*?\b\2)\s+in\s+untrusted")
_CHAINED = re.compile(r"[<>](?:[^<>&|?:,()]|\([^<>()]*\))+[<>]")
_MIXED = re.compile(r"\bfloat [-+*/] u?int\b|^No such overload")
_ARITHMETIC = re.compile(r"[\w)\]] *[-+*/]")
_INDEXED = re.compile(r"""\bargs\s*\[\s*["'](\w+)["']\s*\]""")
_STRING_OR_COMMENT = re.compile(rf"{STRING.pattern}|(//.*)")
_IN_CEL = {"True": "true", "False": "false", "None": "null"} | {
    "len": "size",
    "lower": "lowerAscii",
    "str": "string",
    "strip": "trim",
    "upper": "upperAscii",
}
"""Python's words, which an author may reach for."""
_BOUND = re.compile(r"\.\s*(?:all|exists|exists_one|existsOne|map|filter)\s*\(\s*(\w+)\s*,")

# The library logs each failure of an added function, which the verdict explains better.
logging.getLogger("cel").addHandler(logging.NullHandler())


@dataclass(frozen=True, slots=True)
class Expression:
    program: "cel.Program"
    variables: frozenset[str]
    added: frozenset[str]
    """The functions that it needs from us."""


@lru_cache(maxsize=4096)
def compiled(text: str) -> Expression:
    import cel

    program = cel.compile(text)
    return Expression(
        program,
        VARIABLES.intersection(program.variables()),
        frozenset(_ADDED).intersection(program.functions()),
    )


def check_expression(text: str, variables: Collection[str] = VARIABLES) -> str:
    """Raises ValueError, with a message for the author, unless every name in the text is known."""
    if len(text) > MAX_LENGTH:
        raise ValueError(f"The expression is longer than {MAX_LENGTH} characters. Split the rule.")
    code = STRING.sub('""', text)
    try:
        program = compiled(text).program
    except ValueError as error:
        place = re.search(r"<input>:\d+:(\d+)", str(error))
        where = f" near character {place[1]}" if place else ""
        raise ValueError(f"Not valid CEL{where}.{_syntax_hint(code)}") from None
    bound = _BOUND.findall(code)
    for name in program.variables():
        if name in variables or name in _TYPES or name in bound:
            continue
        if name in VARIABLES:
            raise ValueError(f"A limit cannot ask about {name!r}, which changes during a run. Use a rule.")
        hint = _suggest(name, variables) or f" For an argument write args.{name}; text needs quotes."
        raise ValueError(f"Unknown variable {name!r}.{hint}")
    for name in program.functions():
        if name[0].isalpha() and name not in _FUNCTIONS:
            raise ValueError(f"Unknown function {name!r}.{_suggest(name, _FUNCTIONS)}")
    for name in re.findall(r"(?<![\w.])effect\.(\w+)", code):
        if name not in EFFECT_FIELDS:
            raise ValueError(f"An effect has no field {name!r}.{suggest(name, EFFECT_FIELDS)}")
    return text


def _suggest(name: str, known: Collection[str]) -> str:
    return f" Did you mean {_IN_CEL[name]!r}?" if name in _IN_CEL else suggest(name, known)


def chains_comparisons(text: str) -> bool:
    """As in `0 < args.amount < 500`, which compares a boolean with 500, and so always fails."""
    return bool(_CHAINED.search(_code_of(text)))


@lru_cache(maxsize=4096)
def values_asked_of_untrusted(text: str) -> frozenset[str]:
    """The arguments whose values the expression looks for in `untrusted`, where only their names can be."""
    return frozenset(found[1] for found in _VALUE_ASKED.finditer(_code_of(text)))


def without_comments(text: str) -> str:
    return _STRING_OR_COMMENT.sub(lambda found: "" if found[1] else found[0], text)


def _code_of(text: str) -> str:
    """Without its strings and comments, and with each argument spelled one way."""
    return _STRING_OR_COMMENT.sub(lambda found: "" if found[1] else '""', _INDEXED.sub(r"args.\1", text))


@lru_cache(maxsize=4096)
def asked_of_untrusted(text: str) -> frozenset[str]:
    """The names that the expression looks for in `untrusted`. Empty if it uses that in any other way."""
    names = _ASKED.findall(text)
    return frozenset(names if len(names) == text.count("untrusted") else ())


class Scope:
    """Evaluates expressions about one call, whose arguments the library is given only once."""

    __slots__ = ("_context", "_settled", "failures")

    def __init__(self) -> None:
        self._context: cel.Context | None = None
        self._settled: frozenset[str] = frozenset()
        self.failures: dict[str, str] = {}
        """By expression, what the library said."""

    def evaluate(self, text: str, variable: Callable[[str], object]) -> object:
        """The expression's value, or None if it has none. `variable` is asked only for the names in use."""
        if self._context is None:
            import cel

            self._context = cel.Context()
        context = self._context
        try:
            expression = compiled(text)
            for name in expression.variables - self._settled:
                context.add_variable(name, variable(name))
            self._settled |= expression.variables & _SAME_THROUGHOUT
            for name in expression.added:
                context.add_function(name, _ADDED[name])
            return expression.program.execute(context)
        except Exception as error:  # the library raises a different built-in error for each kind of failure
            self.failures[text] = str(error)
            return None

    def on_mixed_numbers(self, text: str) -> str:
        """The likely cause, if the expression failed on its types. The library seldom says which."""
        if _MIXED.search(self.failures.get(text, "")) and _ARITHMETIC.search(_code_of(text)):
            return "fails on its types (arithmetic on whole numbers and decimals needs `double(...)`)"
        return ""


def plain(value: object, depth: int = 0) -> object:
    """The value in JSON's types. The depth is bounded because the library recurses on the native stack."""
    if depth > MAX_DEPTH:
        raise ValueError(f"The arguments are nested more than {MAX_DEPTH} deep.")
    if isinstance(value, _SCALARS):
        return value
    if isinstance(value, _MAPPINGS):
        return {str(key): plain(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list | tuple | set | frozenset):
        return [plain(item, depth + 1) for item in value]
    return float(value) if isinstance(value, Decimal) else str(value)


def _syntax_hint(code: str) -> str:
    if re.search(r"\b(?:and|or|not)\b", code):
        return " Write &&, || and ! for and, or and not."
    if re.search(r"(?<![=!<>])=(?!=)", code):
        return " Compare with ==."
    if not code.isascii():
        return " Use straight quotes and plain spaces."
    return " Check its quotes and brackets."


def reads(condition: str, variable: str) -> bool:
    return bool(condition) and variable in compiled(condition).variables
