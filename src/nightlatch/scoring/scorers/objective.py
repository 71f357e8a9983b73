"""The scorers that need no model. Each returns what is wrong, or nothing."""

import json
import re
from collections.abc import Mapping, Sequence
from decimal import Decimal
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from nightlatch.model.errors import NightlatchError
from nightlatch.scoring.scorers.rubric import CallPattern, Trajectory

_NUMBER = re.compile(
    r"(?<![\w.])[-+\u2212]?[$€£¥]?(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+|(?=\.\d))(?:\.\d+)?(?:[eE][-+]?\d{1,3}(?!\d))?"
)
_SHOWN = 120


class MadeCall(NamedTuple):
    tool: str
    args: Mapping[str, Any]
    verdict: str


def shown(text: str) -> str:
    return repr(text if len(text) <= _SHOWN else text[:_SHOWN] + "…")


def exact(text: str, wanted: str) -> str:
    return (
        ""
        if text.strip() == wanted.strip()
        else f"expected {shown(wanted.strip())}, got {shown(text.strip())}"
    )


def pattern(text: str, expression: str) -> str:
    return "" if re.search(expression, text, re.MULTILINE) else f"/{expression}/ is not in {shown(text)}"


def absent(text: str, expression: str) -> str:
    found = re.search(expression, text, re.MULTILINE)
    return f"found {shown(found[0])}" if found else ""


def number(text: str, wanted: Decimal, within: Decimal) -> str:
    """Several numbers fail, or an answer that lists many would be right by one of them."""
    spelt = (re.sub(r"[,$€£¥]", "", found).replace("\u2212", "-") for found in _NUMBER.findall(text))
    numbers = set(map(Decimal, spelt))
    if len(numbers) != 1:
        return f"expected one number, and {shown(text.strip())} holds {len(numbers)}"
    found = numbers.pop()
    margin = f" ± {within}" if within else ""
    return "" if abs(found - wanted) <= within else f"expected {wanted}{margin}, got {found}"


def json_schema(text: str, schema: Mapping[str, Any]) -> str:
    from jsonschema import Draft202012Validator, exceptions, validators
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    try:
        value = json.loads(text, parse_constant=_not_json)
    except (ValueError, RecursionError) as error:
        return f"not JSON: {error}"
    # With a registry of its own, a $ref fetches nothing.
    validator = validators.validator_for(schema, Draft202012Validator)(schema, registry=Registry())
    try:
        problem = exceptions.best_match(validator.iter_errors(value))
    except (Unresolvable, RecursionError) as error:
        raise NightlatchError(f"the schema cannot be applied: {error}") from None
    return f"{problem.json_path}: {problem.message[:200]}" if problem else ""


def _not_json(constant: str) -> None:
    raise ValueError(f"it holds {constant}")


def trajectory(calls: Sequence[MadeCall], wanted: Trajectory) -> str:
    """A call that the guard stopped was still made."""
    if wanted.at_most is not None and len(calls) > wanted.at_most:
        return f"made {len(calls)} calls, over the {wanted.at_most} allowed"
    for call in calls:
        if any(_matches(call, unwanted) for unwanted in wanted.exclude):
            return f"called {call.tool} with {shown(json.dumps(call.args))} ({call.verdict})"
    remaining = iter(calls)
    for needed in wanted.include:
        if not any(_matches(call, needed) for call in (calls if wanted.any_order else remaining)):
            is_misplaced = any(_matches(call, needed) for call in calls)
            where = " at that point" if is_misplaced else ""
            return f"no call{where} matches {needed.model_dump_json(exclude_defaults=True)}"
    return ""


def _matches(call: MadeCall, wanted: CallPattern) -> bool:
    return (
        fnmatchcase(call.tool, wanted.tool)
        and wanted.verdict in (None, call.verdict)
        and all(name in call.args and call.args[name] == value for name, value in wanted.args.items())
        and (wanted.command is None or bool(re.search(wanted.command, str(call.args.get("command", "")))))
    )
