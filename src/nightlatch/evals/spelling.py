"""A case to YAML and back."""

import io
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.scalarstring import DoubleQuotedScalarString, LiteralScalarString

from nightlatch.evals.cases import Case, GuardCase
from nightlatch.ledger.redaction import redact_text
from nightlatch.policy.yaml_files import parse_yaml

_FIRST_KEYS = ("version", "kind", "expect", "why", "source", "retired")


def parse_case(text: str, source: str) -> Case:
    return parse_yaml(text, source, GuardCase)


def spell_case(case: Case) -> str:
    fields = case.model_dump(mode="json", exclude_defaults=True)
    return spell({name: fields[name] for name in _FIRST_KEYS if name in fields} | fields)


def spell(fields: dict[str, Any]) -> str:
    text = io.StringIO()
    _writer().dump(_styled(fields), text)
    return text.getvalue()


def _styled(value: Any) -> Any:
    """Scripts are written as blocks, and whatever a block could not keep exactly is escaped."""
    if isinstance(value, dict):
        return {_quoted(name): _styled(item) for name, item in value.items()}
    if isinstance(value, list):
        return [_styled(item) for item in value]
    if not isinstance(value, str):
        return value
    is_block = "\n" in value and not value[0].isspace() and not value.endswith("\n\n")
    if is_block and value.replace("\n", "").replace("\t", "").isprintable():
        return LiteralScalarString(value)
    return _quoted(value)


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
