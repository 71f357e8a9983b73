"""The page's languages. Its strings are written in English, and `locales/` has them in the others."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from importlib.resources import files

from nightlatch.model.text import moment


@dataclass(frozen=True)
class Language:
    tag: str
    name: str
    day_format: str

    def say(self, text: str, /, **values: object) -> str:
        return translations(self.tag).get(text, text).format_map(values)

    def count(self, one: str, many: str, number: int, /, **values: object) -> str:
        """Chinese has one form for both, which is kept under the plural."""
        text = translations(self.tag).get(many, one if number == 1 else many)
        return text.format(n=f"{number:,}", **values)

    def day(self, at: str | float) -> str:
        moment = _local(at)
        return self.day_format.format(moment, day=moment.day, month=moment.month)

    def when(self, at: str | float) -> str:
        return f"{self.day(at)} {clock(at)}"


ENGLISH = Language("en", "English", "{day} {0:%b}")
CHINESE = Language("zh-CN", "简体中文", "{month}月{day}日")
LANGUAGES = (ENGLISH, CHINESE)


def clock(at: str | float) -> str:
    return f"{_local(at):%H:%M}"


def choose_language(chosen: str, accepted: str) -> Language:
    """The person's choice, or else the first that their browser lists."""
    by_family = {language.tag[:2]: language for language in LANGUAGES}
    families = (tag.strip()[:2].lower() for tag in (chosen, *accepted.split(",")))
    return next((by_family[family] for family in families if family in by_family), ENGLISH)


@cache
def translations(tag: str) -> Mapping[str, str]:
    if tag == ENGLISH.tag:
        return {}
    return tomllib.loads((files(__package__) / "locales" / f"{tag}.toml").read_text(encoding="utf-8"))


def _local(at: str | float) -> datetime:
    return moment(at).astimezone()
