"""Reads a YAML file into a pydantic model. Each error names the file, the line and, if it can, the fix."""

import difflib
import os
import warnings
from collections.abc import Iterable, Mapping
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ValidationError
from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

from nightlatch.model.errors import NightlatchError

MAX_BYTES = 128 * 1024
MAX_DEPTH = 30
MAX_VALUES = 50_000
_ERRORS_SHOWN = 10
_EXPECTED = {
    "tuple_type": "a list",
    "list_type": "a list",
    "dict_type": "keys with values",
    "model_type": "keys with values",
    "string_type": "text; put it in quotes",
    "bool_type": "true or false",
    "bool_parsing": "true or false",
    "int_type": "a whole number",
}

Model = TypeVar("Model", bound=BaseModel)
Location = tuple[str | int, ...]


class Mistake(ValueError):
    """Lets a validator point at a place below the value that it checks."""

    def __init__(self, message: str, *location: str | int) -> None:
        super().__init__(message)
        self.location = location


def suggest(word: str, known: Iterable[str]) -> str:
    """A sentence to append to an error, or nothing if no known word is close."""
    by_lower_case = {name.lower(): name for name in sorted(known)}
    close = difflib.get_close_matches(word[:100].lower(), by_lower_case, n=1)
    return f" Did you mean {by_lower_case[close[0]]!r}?" if close else ""


def read_text(path: str | os.PathLike[str]) -> str:
    """The file's text, without a BOM and with plain line ends."""
    try:
        with open(path, encoding="utf-8-sig") as file:
            text = file.read(MAX_BYTES + 1)
    except UnicodeDecodeError:
        raise NightlatchError(f"{path}: This is not UTF-8 text. Save the file as UTF-8.") from None
    except OSError as error:
        raise NightlatchError(f"{path}: Cannot read the file: {error.strerror}.") from None
    _check_size(text, str(path))
    return text


def parse_yaml(text: str, source: str, model: type[Model]) -> Model:
    """`source` is what errors call the file."""
    _check_size(text, source)
    document = _Document(text.removeprefix("\ufeff"), source)
    try:
        return model.model_validate(document.load())
    except ValidationError as failure:
        found = (_explain(error, model) for error in failure.errors())
        problems = sorted({(document.line_of(location), message) for location, message in found})
        lines = [f"{source}:{line}: {message}" for line, message in problems[:_ERRORS_SHOWN]]
        raise NightlatchError("\n".join(lines)) from None


def _check_size(text: str, source: str) -> None:
    if len(text.encode(errors="replace")) > MAX_BYTES:
        raise NightlatchError(f"{source}: The file is larger than the limit of {MAX_BYTES // 1024} KiB.")


class _Document:
    def __init__(self, text: str, source: str) -> None:
        self._text = text
        self._source = source
        self._lines: dict[Location, int] = {(): 1}
        self._values = 0
        self._yaml = YAML(typ="safe", pure=True)

    def load(self) -> object:
        try:
            with warnings.catch_warnings(action="ignore"):
                root = self._yaml.compose(self._text)
                if root is None:
                    return {}
                self._survey(root, ())
                return self._yaml.constructor.construct_document(root)
        except MarkedYAMLError as error:
            raise self._syntax_error(error) from None
        except RecursionError:
            raise self._error(1, f"Values are nested more than {MAX_DEPTH} deep.") from None
        except (YAMLError, ValueError, AssertionError) as error:
            line = self._text.count("\n", 0, getattr(error, "position", 0)) + 1
            raise self._error(line, f"Not valid YAML: {str(error).splitlines()[0]}.") from None

    def line_of(self, location: Location) -> int:
        while location not in self._lines:
            location = location[:-1]
        return self._lines[location]

    def _survey(self, node: Node, location: Location) -> None:
        """Notes where each value stands. Aliases count each time that they are used, which stops a bomb."""
        line = node.start_mark.line + 1
        self._lines.setdefault(location, line)
        self._values += 1
        if self._values > MAX_VALUES:
            raise self._error(line, f"With its aliases expanded, the file has over {MAX_VALUES:,} values.")
        if len(location) > MAX_DEPTH:
            raise self._error(line, f"Values are nested more than {MAX_DEPTH} deep.")
        if self._text.startswith("!", node.start_mark.index):
            raise self._error(line, "YAML reads a leading ! as a tag. Put the whole value in quotes.")
        if isinstance(node, SequenceNode):
            for index, item in enumerate(node.value):
                self._survey(item, (*location, index))
        elif isinstance(node, MappingNode):
            for key, value in node.value:
                self._note_key(key, location)
                self._survey(value, (*location, key.value))
        else:
            self._check_scalar(node)

    def _check_scalar(self, node: Node) -> None:
        if not str(node.tag).endswith((":timestamp", ":int", ":float")):
            return
        try:
            self._yaml.constructor.construct_object(node)
        except (ValueError, OverflowError) as error:
            problem = f"YAML reads {node.value[:40]} as a date or a number, and fails: {error}."
            raise self._error(node.start_mark.line + 1, f"{problem} Put it in quotes.") from None

    def _note_key(self, key: Node, location: Location) -> None:
        line = key.start_mark.line + 1
        if not isinstance(key, ScalarNode):
            raise self._error(line, "A key must be plain text. Put a value that starts with { in quotes.")
        if first := self._lines.get((*location, key.value)):
            raise self._error(line, f"Duplicate key {key.value!r}: it is also on line {first}. Keep one.")
        self._lines[(*location, key.value)] = line
        self._check_scalar(key)

    def _syntax_error(self, error: MarkedYAMLError) -> NightlatchError:
        unfinished = (error.context or "").startswith("while scanning")
        mark = error.context_mark if unfinished and error.context_mark else error.problem_mark
        written = self._text.split("\n")[mark.line : mark.line + 1]
        hint = "Check the indentation, and put quotes around a value that holds ': ' or starts with a symbol."
        if written and "\t" in written[0]:
            hint = "Use spaces, not tabs."
        elif "\xa0" in self._text:
            hint = "The file holds non-breaking spaces; use plain ones."
        return self._error(mark.line + 1, f"Not valid YAML: {error.problem}. {hint}")

    def _error(self, line: int, message: str) -> NightlatchError:
        return NightlatchError(f"{self._source}:{line}: {message}")


def _explain(error: Mapping[str, Any], model: type[BaseModel]) -> tuple[Location, str]:
    location, kind, context = error["loc"], error["type"], error.get("ctx", {})
    if kind in ("extra_forbidden", "invalid_key"):
        key, known = str(location[-1]), _keys_at(model, location[:-1])
        hint = suggest(key, known) or f" The keys here are: {', '.join(known)}."
        return location, f"Unknown key {key[:100]!r}.{hint}"
    if kind == "missing":
        return location, f"The key {location[-1]!r} is missing."
    if kind == "value_error":
        location += getattr(context["error"], "location", ())
        message = str(context["error"])
    elif kind == "literal_error":
        choices = context["expected"].replace(" or ", ", ").replace("'", "").split(", ")
        message = f"Expected {context['expected']}.{suggest(str(error['input']), choices)}"
    else:
        message = f"Expected {_EXPECTED[kind]}." if kind in _EXPECTED else f"{error['msg']}."
    name = next((part for part in reversed(location) if isinstance(part, str) and part != "[key]"), "")
    return location, f"{name if name.isprintable() else repr(name)}: {message}" if name else message


def _keys_at(model: type[BaseModel], location: Location) -> list[str]:
    """List indexes and the names in a mapping are not fields, and are passed over."""
    for part in location:
        fields = {field.alias or name: field for name, field in model.model_fields.items()}
        if part in fields:
            model = _model_in(fields[str(part)].annotation) or model
    return [field.alias or name for name, field in model.model_fields.items()]


def _model_in(annotation: object) -> type[BaseModel] | None:
    if not get_args(annotation):
        return annotation if isinstance(annotation, type) and issubclass(annotation, BaseModel) else None
    return next(filter(None, map(_model_in, get_args(annotation))), None)
