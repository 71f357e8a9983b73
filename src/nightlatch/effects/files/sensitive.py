"""Which files hold keys, passwords, or data that the policy calls sensitive."""

import os
import re
from collections.abc import Callable, Iterator

from nightlatch.effects.files.globs import pattern_of
from nightlatch.effects.limits import TooMuch
from nightlatch.effects.survey import Survey
from nightlatch.effects.text import PRIVATE, SECRET
from nightlatch.model.places import REGENERABLE_NAMES, is_within

_CREDENTIALS = re.compile(
    r"""/(?:
        \.env(?:rc|[.-][^/]*|\*)? | [^/]+\.env | \.dev\.vars | id_(?:rsa|dsa|ecdsa|ed25519)[^/.]*
      | [^/]+\.(?:pem|key|p12|pfx|jks|keystore|kdbx|ppk)
      | \.(?:netrc|pgpass|npmrc|pypirc|git-credentials|my\.cnf|vault-token|credentials\.json)
      | (?:credentials|secrets?|service[-_]account[^/]*)\.(?:json|ya?ml|toml)
      | \.(?:ssh|gnupg|aws|azure|kube|password-store)(?:/.*)? | \.config/(?:gcloud|gh)(?:/.*)?
      | \.docker/config\.json | \.codex/auth\.json | \.gemini/oauth_creds\.json | \.gem/credentials
      | etc/g?shadow | proc/[^/]+/environ
    )$""",
    re.VERBOSE | re.IGNORECASE,
)
_PUBLIC = re.compile(
    r"[./](example|sample|template|dist|defaults|pub|known_hosts)(\.env)?$|/\.(ssh|aws)/config$"
)
_SEARCHED_ENTRIES = 20_000


def taint_at(survey: Survey, path: str) -> str:
    """SECRET, PRIVATE or nothing, for one file."""
    if _CREDENTIALS.search(path) and not _PUBLIC.search(path):
        return SECRET
    scene = survey.scene
    if scene.marked and any(is_within(path, marked) for marked in scene.marked):
        return SECRET
    if survey.disk.was_written(path) and (taint := survey.disk.contents(path).taint):
        return taint
    for unpacked, taint in survey.unpacked.items():
        if is_within(path, unpacked):
            return taint
    if not scene.sensitive:
        return ""
    covered = pattern_of(scene.sensitive, survey.zones.workspace, survey.zones.home)
    return PRIVATE if covered.match(path) else ""


def tainted_below(survey: Survey, folder: str, visits: Callable[[str, bool], bool]) -> Iterator[str]:
    """The sensitive files that a recursive read reaches, nearest first.

    `visits` is asked about each name, and whether it is a folder's. A very large tree is searched in part.
    """
    state = survey.scene.state
    if is_within(state, folder) and all(visits(name, True) for name in state[len(folder) :].split("/")):
        yield state
        return
    yield from (path for path in tuple(survey.unpacked) if is_within(path, folder))
    folders, seen = [folder], 0
    for current in folders:
        try:
            entries = survey.disk.entries(current) if seen < _SEARCHED_ENTRIES else []
        except TooMuch:
            return
        seen += len(entries)
        for entry in entries:
            is_folder = entry.is_dir(follow_symlinks=False)
            path = os.path.join(current, entry.name)
            if (
                is_folder
                and entry.name not in REGENERABLE_NAMES
                and entry.name not in (".git", "site-packages")
            ):
                folders += [path] if visits(entry.name, True) else []
            elif not is_folder and taint_at(survey, path) and visits(entry.name, False):
                yield path
