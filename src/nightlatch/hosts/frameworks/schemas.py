"""A tool must get the arguments that were judged, and tools turn "true" into true and fill in defaults."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from jsonschema import Draft202012Validator, ValidationError
from referencing import Registry

from nightlatch.model.errors import Denied


def as_the_tool_takes(args: Mapping[str, Any], schema: Mapping[str, Any]) -> dict[str, Any]:
    """With the schema's defaults. Raises `Denied` for a value that the tool would have to convert."""
    properties = schema.get("properties")
    properties = properties if isinstance(properties, Mapping) else {}
    spellings = {name.casefold(): name for name in properties}
    for name in args.keys() - properties.keys():
        if name.casefold() in spellings:
            raise _invalid(f"{name!r} is spelt {spellings[name.casefold()]!r}")
    if mistyped := _mistyped(args, schema):
        raise _invalid(f"{mistyped.json_path} has the wrong type: {mistyped.message[-200:]}")
    defaults = {
        name: field["default"]
        for name, field in properties.items()
        if isinstance(field, Mapping) and "default" in field and name not in args
    }
    return {**args, **defaults}


def _mistyped(args: Mapping[str, Any], schema: Mapping[str, Any]) -> ValidationError | None:
    with suppress(Exception):  # a faulty schema can raise anything, and says nothing about the call
        validator = Draft202012Validator(schema, registry=Registry())  # an empty registry fetches no `$ref`
        return next(filter(_is_about_type, validator.iter_errors(dict(args))), None)
    return None


def _is_about_type(error: ValidationError) -> bool:
    """Models often send null for what they leave out."""
    if error.context:
        failed = {inner.relative_schema_path[0] for inner in error.context if _is_about_type(inner)}
        return failed == {inner.relative_schema_path[0] for inner in error.context}
    return error.validator == "type" and error.instance is not None


def _invalid(why: str) -> Denied:
    return Denied(
        f"The call did not run, because {why}. Correct the arguments and call again.", "call.malformed"
    )
