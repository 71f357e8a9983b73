"""Holds a message that is not one of the approved texts."""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterator, Sequence

from nightlatch.model.calls import Call
from nightlatch.model.verdicts import Decision
from nightlatch.policy.entries import PLACEHOLDER, Template
from nightlatch.policy.hyphens import may_be_named
from nightlatch.policy.objections import Objection
from nightlatch.policy.schema import Policy
from nightlatch.policy.values import matches_any

_LONGEST_FIELD = 200
# A name, a date or an amount: up to four words, with no room for a link, an address or a second sentence.
_ABBREVIATION = r"(?:[^\W\d_]\.){1,3}|(?i:mr|mrs|ms|mx|dr|prof|rev|st|jr|sr|sra|mme|inc|ltd|co|corp)\."
_WORD = rf"(?:{_ABBREVIATION}|(?:[\w#'\u2019\u30fb$€£%+-]|(?<=\d)[.,:/](?=\d)){{1,40}})"
_PLAIN_FIELD = rf"(?!.*\d+\.\d+\.\d+\.\d){_WORD}(?:,? {_WORD}){{0,3}}"


def off_template(call: Call, policy: Policy) -> Iterator[Objection]:
    """Templates for the same argument are alternatives. Each argument that has any must fit one."""
    templates = [template for template in policy.templates if may_be_named(call, template.tool)]
    for argument in sorted({template.argument for template in templates}):
        choices = [template for template in templates if template.argument == argument]
        choices = [template for template in choices if matches_any(call.tool, template.tool)] or choices
        message = call.args.get(argument)
        if not isinstance(message, str) or not any(
            _fits(_tidy(message), _tidy(text), template) for template in choices for text in template.texts
        ):
            ids = sorted(template.id for template in choices)
            named = " or ".join(f"`{name}`" for name in ids)
            reason = f"The `{argument}` of this call is not one of the texts that {named} approves."
            misfit = _misfit(_tidy(message), choices) if isinstance(message, str) else ""
            yield Objection(Decision.HOLD, ids[0], reason + misfit)


def _tidy(text: str) -> str:
    return " ".join(text.split())


def _misfit(message: str, choices: Sequence[Template]) -> str:
    """Names the fields at fault, if the message is an approved text but for them."""
    for template in choices:
        for text in map(_tidy, template.texts):
            names = dict.fromkeys(PLACEHOLDER.findall(text)).keys()
            if _fits(message, text, template, names):
                wrong = (name for name in names if not _fits(message, text, template, names - {name}))
                within = f" In `{template.id}`," if choices[1:] else ""
                if said := "".join(f"{within} `{{{name}}}` takes {shape(name, template)}." for name in wrong):
                    return said
    return ""


def shape(name: str, template: Template, as_code: Callable[[str], str] = "`{}`".format) -> str:
    if name in template.fields:
        return f"only what matches {as_code(template.fields[name])}"
    return "only up to four plain words or numbers, with no link or address"


def _fits(message: str, text: str, template: Template, unchecked: Collection[str] = ()) -> bool:
    """Follows every place that a field could end at once, so that no message causes backtracking."""
    first, *rest = PLACEHOLDER.split(text)
    if not message.startswith(first):
        return False
    reached = {len(first)}
    lettered = message if message.isascii() else "".join(map(_as_letter, message))
    for name, literal in zip(rest[::2], rest[1::2], strict=True):
        field = re.compile(".*" if name in unchecked else template.fields.get(name, _PLAIN_FIELD))
        source = message if name in template.fields else lettered
        reached = {
            end + len(literal)
            for start in reached
            for end in range(start, min(start + _LONGEST_FIELD, len(message)) + 1)
            if message.startswith(literal, end) and field.fullmatch(source[start:end])
        }
    return len(message) in reached


def _as_letter(character: str) -> str:
    """Many scripts spell with marks and joiners, which `re` does not count as part of a word."""
    is_mark = unicodedata.category(character) in ("Mn", "Mc")
    is_seen = is_mark and "VARIATION SELECTOR" not in unicodedata.name(character, "")
    return "a" if is_seen or character in "\u200c\u200d" else character
