"""Reads a policy file, and describes its format to editors."""

import ast
import inspect
import os
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from nightlatch.policy.schema import Policy
from nightlatch.policy.yaml_files import parse_yaml, read_text

STARTER = """\
# What agents may do here. An edit takes effect when you run `nightlatch policy adopt`.
#
#   L0  changes nothing      runs
#   L1  cheap to undo        runs behind a restore point
#   L2  undoable at a cost   runs, and you can veto it
#   L3  cannot be undone     waits for you
#   forbidden                is refused
version: 1
extends: default  # strict also holds commits, dependency changes and code that cannot be read

# mode: observe  # hold nothing yet, and record what would have been held

# rules:
#   - id: lookups  # a tool that Nightlatch does not know waits for you until a rule gives it a level
#     tool: lookup_order
#     level: L0
#   - id: refunds
#     tool: refund
#     when: args.amount > 0
#     level: L2
#     why: Small refunds can be charged again.
#   - id: no-terraform
#     program: terraform
#     level: forbidden

# limits:
#   - id: refunds-per-hour
#     tool: refund
#     sum: args.amount
#     per_call: 500
#     total: 2000
#     window: 1h  # rolling; also day, week or run

# sensitive: ["exports/**"]  # once a run has read these, nothing leaves the machine without you

# databases:  # a write to any other database waits for you
#   dev: {url: "sqlite:///dev.db", kind: development}
"""


def read_policy_text(path: str | os.PathLike[str]) -> str:
    return read_text(path)


def parse_policy(text: str, source: str) -> Policy:
    """`source` is what errors call the file."""
    return parse_yaml(text, source, Policy)


def json_schema() -> dict[str, Any]:
    schema = Policy.model_json_schema(schema_generator=_AsWritten)
    return {"$schema": _AsWritten.schema_dialect, **schema}


class _AsWritten(GenerateJsonSchema):
    """Defaults are kept in seconds and bytes, which is not how a file spells them."""

    def model_schema(self, schema: core_schema.ModelSchema) -> JsonSchemaValue:
        found, model = super().model_schema(schema), schema["cls"]
        for name, text in _field_docstrings(model):
            found["properties"][model.model_fields[name].alias or name]["description"] = text
        return found

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])

    def nullable_schema(self, schema: core_schema.NullableSchema) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])

    def tuple_schema(self, schema: core_schema.TupleSchema) -> JsonSchemaValue:
        """A program's patterns may also be one line of text."""
        found = super().tuple_schema(schema)
        return found | {"type": ["string", "array"]} if found.get("items") == {"type": "string"} else found


def _field_docstrings(model: type[BaseModel]) -> Iterator[tuple[str, str]]:
    """pydantic can read these itself, but only as each class is made, which would slow every command."""
    for base in reversed(model.__mro__[: model.__mro__.index(BaseModel)]):
        definition = ast.parse(inspect.getsource(base)).body[0]
        for pair in pairwise(ast.iter_child_nodes(definition)):
            match pair:
                case ast.AnnAssign(target=ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                    yield name, inspect.cleandoc(text)
