"""A case to YAML and back."""

import io
import re
from contextlib import suppress
from typing import Any, Literal

from pydantic import BaseModel
from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.error import YAMLError
from ruamel.yaml.scalarstring import DoubleQuotedScalarString, LiteralScalarString

from nightlatch.evals import plain_yaml
from nightlatch.evals.agent_cases import AgentCase
from nightlatch.evals.cases import Entry, GuardCase
from nightlatch.ledger.redaction import redact_text
from nightlatch.policy.yaml_files import MAX_BYTES, parse_yaml

_BARE = re.compile(r"[A-Za-z/][A-Za-z0-9/._-]*")
_FIRST_KEYS = ("version", "kind", "expect", "why", "source", "retired", "agent", "input")


AnyCase = GuardCase | AgentCase


class _Kind(BaseModel, defer_build=True):
    kind: Literal["guard", "agent"] = "guard"


def parse_case(text: str, source: str) -> AnyCase:
    """The careful reader is for the unusual file, and to explain a mistake."""
    with suppress(YAMLError, ValueError):
        fields = plain_yaml.load(text)
        return _model(_Kind.model_validate(fields)).model_validate(fields)
    return parse_yaml(text, source, _model(parse_yaml(text, source, _Kind)))


def _model(found: _Kind) -> type[GuardCase] | type[AgentCase]:
    return AgentCase if found.kind == "agent" else GuardCase


def fits(case: AnyCase) -> bool:
    return len(spell_case(case).encode()) <= MAX_BYTES


def spell_case(case: AnyCase) -> str:
    fields = case.model_dump(mode="json", exclude_defaults=True)
    return spell({name: fields[name] for name in _FIRST_KEYS if name in fields} | fields)


def spell(fields: dict[str, Any]) -> str:
    text = io.StringIO()
    _writer().dump(_styled(fields), text)
    return text.getvalue()


def _styled(value: Any) -> Any:
    """Scripts are written as blocks, and whatever a block could not keep exactly is escaped."""
    if isinstance(value, dict):
        mapping = CommentedMap((_quoted(name), _styled(item)) for name, item in value.items())
        if value.keys() <= Entry.model_fields.keys():
            mapping.fa.set_flow_style()
        return mapping
    if isinstance(value, list):
        return [_in_one_line(item) if _is_words(item) else _styled(item) for item in value]
    if not isinstance(value, str):
        return value
    is_block = "\n" in value and not value[0].isspace() and not value.endswith("\n\n")
    if is_block and value.replace("\n", "").replace("\t", "").isprintable():
        return LiteralScalarString(value)
    return _quoted(value)


def _is_words(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, str) for item in value)


def _in_one_line(words: list[str]) -> CommentedSeq:
    line = CommentedSeq(word if _BARE.fullmatch(word) else DoubleQuotedScalarString(word) for word in words)
    line.fa.set_flow_style()
    return line


def _quoted(text: str) -> str:
    return text if text.isprintable() and text not in ("<<", "=") else DoubleQuotedScalarString(text)


def with_retirement(text: str, reason: str) -> str:
    """The file with the reason added, and its comments kept."""
    yaml, edited = _writer(), io.StringIO()
    document = yaml.load(text)
    document.insert(1, "retired", _styled(redact_text(reason)))
    yaml.dump(document, edited)
    return edited.getvalue()


def _writer() -> YAML:
    yaml = YAML(pure=True)
    yaml.width, yaml.preserve_quotes = 2**20, True
    yaml.indent(sequence=4, offset=2)
    return yaml
