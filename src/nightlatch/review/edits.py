"""The call that a person makes out of a held one."""

import json
import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NoReturn

from nightlatch.approvals.requests import Original
from nightlatch.hosts.claude_code.tools import translate
from nightlatch.ledger.redaction import redact
from nightlatch.model.calls import SHELL, Call


def read_arguments(text: str) -> dict[str, Any]:
    """Raises ValueError for anything but a JSON object."""
    try:
        value = json.loads(
            text, parse_constant=_refuse_constant, parse_float=_finite, object_pairs_hook=_each_once
        )
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    if not isinstance(value, dict):
        raise ValueError('expected an object, such as {"amount": 100}')
    return value


def edited_call(original: Original, tool: str, typed: Mapping[str, Any]) -> Call:
    """An argument that is left as the card showed it keeps the secret that the card left out."""
    call = original.call
    as_shown = redact(dict(call.args)) if tool == call.tool else {}
    secret = [name for name, value in call.args.items() if as_shown.get(name, value) != value]
    args = {**typed, **{name: call.args[name] for name in secret if typed.get(name) == as_shown[name]}}
    if tool == SHELL:
        return replace(call, tool=tool, args=args, acts=())
    if original.declared:
        return replace(call, tool=tool, args=args)
    translated = translate(tool, args)
    return replace(call, tool=translated.tool, args=translated.args, acts=translated.acts)


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a number")


def _finite(text: str) -> float:
    return number if math.isfinite(number := float(text)) else _refuse_constant(text)


def _each_once(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if twice := [name for name, times in Counter(name for name, _ in pairs).items() if times > 1]:
        raise ValueError(f"{twice[0]!r} is given twice")
    return dict(pairs)
