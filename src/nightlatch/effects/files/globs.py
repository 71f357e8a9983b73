"""The policy's `sensitive` globs. One that can be read in several ways covers what each reading does."""

import os
import re
from collections.abc import Iterator
from fnmatch import translate
from functools import lru_cache
from glob import escape
from itertools import islice

_CHOICE = re.compile(r"\{([^{}]*,[^{}]*)\}")
_BETWEEN = re.compile(r",(?![^{}]*\}|[^][]*\]) *")
"""A comma outside any choice or class, as in a list without its brackets."""
_MOST_FORMS = 1000


@lru_cache(maxsize=64)
def pattern_of(globs: tuple[str, ...], workspace: str, home: str) -> re.Pattern[str]:
    """Matches the absolute paths that any of the globs covers."""
    forms = "|".join(
        translate(form + below)
        for line in globs
        for glob in dict.fromkeys((line, *filter(None, _BETWEEN.split(line))))
        for form in dict.fromkeys(islice(_forms(glob, escape(workspace), escape(home)), _MOST_FORMS))
        for below in ("", "/*")
    )
    return re.compile(f"{forms}|(?i:{forms})")  # ignoring case narrows a class such as [!a]


def _forms(glob: str, workspace: str, home: str) -> Iterator[str]:
    # A backslash is part of a name, a Windows separator, or an escape as in .gitignore.
    unescaped = re.sub(r"\\(.)", lambda found: escape(found[1]), glob)
    for spelling in dict.fromkeys((glob, glob.replace("\\", "/").strip(), unescaped)):
        for choice in _choices(spelling):
            for anchored in _anchored(choice, workspace, home):
                for form in _depths(anchored):
                    yield from (form.rstrip("/"), os.path.normpath(form).removesuffix("/**"))


def _choices(glob: str) -> Iterator[str]:
    yield glob
    if found := _CHOICE.search(glob):
        for choice in found[1].split(","):
            yield from _choices(glob[: found.start()] + choice + glob[found.end() :])


def _anchored(glob: str, workspace: str, home: str) -> list[str]:
    if glob.startswith("~/"):
        return [home + glob[1:]]
    if glob.startswith("/"):
        return [glob, workspace + glob]
    is_name = "/" not in glob.rstrip("/") and glob.rstrip("/") not in (".", "..")
    return [f"{workspace}/**/{glob}" if is_name else f"{workspace}/{glob}"] if glob else []


def _depths(glob: str) -> Iterator[str]:
    """Each `/**/` may also stand for no folder at all."""
    head, found, tail = glob.partition("/**/")
    if not found:
        yield glob
        return
    for rest in _depths("/" + tail):
        yield from (f"{head}/**{rest}", head + rest)
