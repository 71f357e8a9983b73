"""Jinja, set up so that a template cannot forget to keep an agent's text as text."""

import json
import re
from functools import cache
from itertools import groupby

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from nightlatch.model.text import one_line, visible
from nightlatch.server.page.diffs import diff_lines
from nightlatch.server.page.language import LANGUAGES, Language, clock

_QUOTED = re.compile(r"`([^`\n]+)`")


@cache
def templates(language: Language) -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        finalize=_spell_out,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(_=language.say, _n=language.count, language=language, languages=LANGUAGES)
    environment.filters.update(
        when=language.when,
        day=language.day,
        clock=clock,
        duration=duration,
        marked=marked,
        prose=prose,
        one_line=one_line,
        sentence=sentence,
        pretty=pretty,
        diff_lines=diff_lines,
    )
    return environment


def _spell_out(value: object) -> object:
    """Applies to every `{{ value }}`, before it is escaped."""
    return value if isinstance(value, Markup) else visible(str(value))


def marked(text: str) -> Markup:
    """Also highlights what was spelt out, which tells it from a backslash that was really typed."""
    if visible(text) == text:
        return Markup.escape(text)
    stretches = groupby(text, lambda character: visible(character) != character)
    return Markup().join(
        Markup("<mark>{}</mark>").format(visible("".join(characters))) if hidden else "".join(characters)
        for hidden, characters in stretches
    )


def prose(text: str) -> Markup:
    """For Nightlatch's own sentences, which quote commands in backticks."""
    return Markup().join(
        Markup("<code>{}</code>").format(marked(part)) if position % 2 else marked(part)
        for position, part in enumerate(_QUOTED.split(text))
    )


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:]


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def pretty(value: object) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False)
