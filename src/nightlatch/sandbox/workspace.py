"""The confinement that a policy gives to work in one folder."""

import os
import sys
from collections.abc import Iterable
from pathlib import Path

import nightlatch
from nightlatch.model.places import POLICY_FILE, is_within
from nightlatch.policy.confinement import ConfinementTerms
from nightlatch.sandbox.confinement import Confinement, Network
from nightlatch.sandbox.litter import is_placeholder
from nightlatch.sandbox.mirrors import Mirrors
from nightlatch.sandbox.repository import GitStorage, git_home
from nightlatch.sandbox.secrets import blanked, secret_files

HOST_SETTINGS = (".claude", ".codex", ".cursor", ".gemini")
"""Whole folders: a file that is absent cannot be protected without a stand-in that git would see."""

MODEL_HOSTS = ("api.anthropic.com", "api.openai.com", "generativelanguage.googleapis.com")
REGISTRIES = (
    "files.pythonhosted.org",
    "index.crates.io",
    "index.rubygems.org",
    "proxy.golang.org",
    "pypi.org",
    "registry.npmjs.org",
    "registry.yarnpkg.com",
    "repo.maven.apache.org",
    "rubygems.org",
    "static.crates.io",
    "sum.golang.org",
)


def confine_to(
    folder: Path,
    terms: ConfinementTerms,
    state: Path,
    *,
    hidden: Iterable[Path] = (),
    read_only: Iterable[Path] = (),
    keep_secrets: bool = False,
) -> Confinement:
    """`keep_secrets` is for a folder that holds only what was put there on purpose, such as a gate's copy."""
    folder = folder.resolve()
    writable = [folder, *_paths(folder, terms.writable)]
    readable = [*read_only, *_paths(folder, terms.readable)]
    reserved: dict[Path, bytes | None] = dict.fromkeys(
        folder / name for name in (POLICY_FILE, *HOST_SETTINGS)
    )
    passed_in = {*writable, *readable}
    secrets = [] if keep_secrets else [path for path in secret_files(folder) if path not in passed_in]
    shown_as, tracked = {}, set()
    git = GitStorage.of(folder)
    if git:
        writable += (git.common, git.own)
        readable += () if git.top == folder else (git.top,)
        secrets += () if git.top == folder else (p for p in secret_files(git.top) if folder not in p.parents)
        reserved |= git.reserved()
        shown_as, tracked = git.config_without_logins(), git.tracked(secrets)
    if not git or git.top != folder:
        reserved[folder / ".git"] = None
    for path in secrets:
        if (shown := blanked(path, is_tracked=path in tracked)) != path.read_bytes():
            shown_as[path] = shown
    # Whatever changes Nightlatch's own installation would be run by the person's next command.
    installation = (Path(sys.prefix), Path(sys.base_prefix), Path(nightlatch.__file__).parent)
    readable += (p for p in installation if any(p.resolve().is_relative_to(top) for top in writable))
    stand_ins = [path for path in reserved if not path.exists() or is_placeholder(path)]
    mirrors = Mirrors.configured(os.environ, writable)
    readable += (file for file in mirrors.certificates if not any(map(file.is_relative_to, writable)))
    for_git = git_home(git.top if git else folder, [*stand_ins, *shown_as], tracked & set(shown_as))
    return Confinement(
        writable=tuple(writable),
        read_only=tuple(readable),
        hidden=(state, *hidden, *_paths(folder, terms.hidden)),
        reserved=reserved,
        shown_as=shown_as,
        home_files=for_git | mirrors.home_files,
        network=_network(terms, mirrors),
        passed_env=terms.env,
    )


def _paths(folder: Path, names: Iterable[str]) -> list[Path]:
    """Not through a link that leads out of the folder, since an earlier agent may have made it."""
    paths = (Path(os.path.normpath(folder / os.path.expanduser(name))) for name in names)
    return [p for p in paths if not p.is_relative_to(folder) or is_within(os.path.realpath(p), str(folder))]


def _network(terms: ConfinementTerms, mirrors: Mirrors) -> Network:
    models, registries = (MODEL_HOSTS, (*REGISTRIES, *mirrors.hosts)) if terms.default_hosts else ((), ())
    return Network((*terms.hosts, *models), (*terms.downloads, *registries), terms.ports, mirrors.proxy)
