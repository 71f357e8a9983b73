"""Holds a message that is not one of the approved texts."""

import re
from collections.abc import Iterator

from nightlatch.model.calls import Call
from nightlatch.model.verdicts import Decision
from nightlatch.policy.entries import PLACEHOLDER, Template
from nightlatch.policy.objections import Objection
from nightlatch.policy.schema import Policy
from nightlatch.policy.values import matches_any

_LONGEST_FIELD = 200
# A name, a date or an amount: up to four words, with no room for a link, an address or a second sentence.
_WORD = r"(?:[\w#'\u2019$€£%+-]|(?<=\d)[.,:/](?=\d)){1,40}"
_PLAIN_FIELD = rf"(?!.*\d+\.\d+\.\d+\.\d){_WORD}(?:,? {_WORD}){{0,3}}"


def off_template(call: Call, policy: Policy) -> Iterator[Objection]:
    """Templates for the same argument are alternatives. Each argument that has any must fit one."""
    templates = [template for template in policy.templates if matches_any(call.tool, template.tool)]
    for argument in sorted({template.argument for template in templates}):
        choices = [template for template in templates if template.argument == argument]
        message = call.args.get(argument)
        if not isinstance(message, str) or not any(
            _fits(_tidy(message), _tidy(text), template) for template in choices for text in template.texts
        ):
            rule = min(template.id for template in choices)
            reason = f"The `{argument}` of this call is not one of the texts that `{rule}` approves."
            yield Objection(Decision.HOLD, rule, reason)


def _tidy(text: str) -> str:
    return " ".join(text.split())


def _fits(message: str, text: str, template: Template) -> bool:
    """Follows every place that a field could end at once, so that no message causes backtracking."""
    first, *rest = PLACEHOLDER.split(text)
    reached = {len(first)} if message.startswith(first) else set()
    for name, literal in zip(rest[::2], rest[1::2], strict=True):
        field = re.compile(template.fields.get(name, _PLAIN_FIELD))
        reached = {
            end + len(literal)
            for start in reached
            for end in range(start, min(start + _LONGEST_FIELD, len(message)) + 1)
            if message.startswith(literal, end) and field.fullmatch(message[start:end])
        }
    return len(message) in reached
