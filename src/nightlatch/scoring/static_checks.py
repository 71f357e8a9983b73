"""The checks that run none of the project's code: a file, a JSON Schema, a rule on the diff."""

import json
import re
from collections.abc import Collection, Sequence
from itertools import islice
from typing import Any

from nightlatch.model.errors import NightlatchError
from nightlatch.scoring.diffs import changed_lines
from nightlatch.scoring.files import Snapshot
from nightlatch.scoring.paths import matches
from nightlatch.scoring.results import Evidence, Producer, Status
from nightlatch.scoring.spec import Check, DiffRule

MAX_FINDINGS = 20


def evidence_of(name: str, producer: Producer, faults: Sequence[str], otherwise: str) -> Evidence:
    shown = tuple(faults[:MAX_FINDINGS])
    status, summary = (Status.FAIL, faults[0]) if faults else (Status.PASS, otherwise)
    return Evidence(
        check=name, status=status, producer=producer, summary=summary, findings=shown, causes=shown
    )


def file_faults(check: Check, text: str, pinned: Snapshot) -> list[str]:
    if not text.strip():
        return [f"{check.file} is missing or empty."]
    absent = (pattern for pattern in check.contains if not re.search(pattern, text, re.MULTILINE))
    faults = [f"{check.file} has nothing that matches {pattern}" for pattern in absent]
    return faults if check.json_schema is None else faults + _schema_faults(check, text, pinned)


def diff_faults(rule: DiffRule, changed: Collection[str], diff: str) -> list[str]:
    lines = list(changed_lines(diff))
    faults = [
        f"{path} may not be changed."
        for path in changed
        if matches(path, rule.never) or (rule.only and not matches(path, rule.only))
    ]
    untouched = (glob for glob in rule.touches if not any(matches(path, [glob]) for path in changed))
    faults += [f"Nothing that matches {glob} was changed." for glob in untouched]
    faults += [
        f"An added line matches {pattern}: {line[1:200].strip()}"
        for pattern in rule.never_adds
        for line in lines
        if line.startswith("+") and re.search(pattern, line[1:])
    ]
    for what, count, limit in (
        ("files", len(changed), rule.max_files),
        ("lines", len(lines), rule.max_lines),
    ):
        if limit is not None and count > limit:
            faults.append(f"{count} {what} were changed, and the limit is {limit}.")
    return faults


def validator_for(check: Check, pinned: Snapshot) -> Any:
    from jsonschema import SchemaError, validators
    from referencing import Registry

    given = check.json_schema
    if isinstance(given, str) and given not in pinned.files:
        raise NightlatchError(f"The schema {given} is not in the workspace.")
    try:
        schema: Any = json.loads(pinned.text(given)) if isinstance(given, str) else given
        kind = validators.validator_for(schema)
        kind.check_schema(schema)
    except (ValueError, TypeError, SchemaError) as error:
        raise NightlatchError(
            f"The schema of {check.name} is not valid: {str(error).splitlines()[0]}"
        ) from None
    return kind(schema, registry=Registry())  # an empty registry: no reference is ever fetched


def _schema_faults(check: Check, text: str, pinned: Snapshot) -> list[str]:
    from referencing.exceptions import Unresolvable

    validator = validator_for(check, pinned)
    try:
        errors = list(islice(validator.iter_errors(json.loads(text, parse_constant=_refuse)), MAX_FINDINGS))
    except (ValueError, RecursionError) as error:
        return [f"{check.file} is not valid JSON: {error}"]
    except Unresolvable as error:
        raise NightlatchError(f"The schema of {check.name} refers to something outside it: {error}") from None
    return [f"{check.file} at {error.json_path}: {error.message[:300]}" for error in errors]


def _refuse(constant: str) -> None:
    raise ValueError(f"{constant} is not a JSON value")
