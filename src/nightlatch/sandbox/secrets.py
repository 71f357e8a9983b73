"""The secrets that lie where a confined process has to look: its environment, and the workspace."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from nightlatch.ledger.redaction import redact_text
from nightlatch.model.places import REGENERABLE_NAMES
from nightlatch.policy.values import matches_any
from nightlatch.sandbox.mirrors import indexes_without_logins

_SECRET_NAME = re.compile(
    r"SECRET|PASSW|PASSPHRASE|CREDENTIAL|APIKEY|WEBHOOK|TOKEN(?!S|IZER)|_PWD$"
    r"|(?:^|_)(?:KEYS?|PASS|PAT|AUTH|COOKIE|DSN|JWT|PRIVATE)(?:_|$)",
    re.IGNORECASE,
)
_OF_THE_OUTSIDE = re.compile(
    r"(?i:\w+_proxy)|DBUS_\w+|DOCKER_HOST|(?:WAYLAND_)?DISPLAY|GPG_AGENT_INFO|\w+_ASKPASS|KUBECONFIG|SSH_\w+"
    r"|TMUX|XAUTHORITY|XDG_(?:RUNTIME_DIR|\w+_HOME)|NIGHTLATCH_(?:DATABASE_URL|TOKEN)|GIT_CONFIG_\w+|TE?MP"
    r"|(?i:npm_config_userconfig)"
)
_DOTENV = re.compile(r"\.env(?:rc|[.-].*)?|.+\.env|\.dev\.vars|\.netrc|\.pgpass|\.pypirc|\.git-credentials")
_MIXED = (".npmrc", ".yarnrc.yml")
"""Settings that a project needs, which may hold a token as well."""
_SAMPLE = re.compile(r"\.(?:example|sample|template|dist|defaults)(?:\.env)?$")
_LARGEST_SECRET_FILE = 1 << 20
_STORED_IN_HOME = (
    ".aws .azure .cargo/credentials.toml .claude/.credentials.json .codex/auth.json .config/gcloud "
    ".config/gh .docker .gem/credentials .git-credentials .gnupg .kube .local/share/keyrings .netrc .npmrc "
    ".password-store .pgpass .pypirc .ssh .vault-token"
)
_STORED_IN_ETC = (
    "gshadow gshadow- shadow shadow- security/opasswd ssh ssl/private sudoers sudoers.d krb5.keytab "
    "apt/auth.conf apt/auth.conf.d docker kubernetes letsencrypt rancher wireguard environment "
    "NetworkManager/system-connections"
)


def is_secret(name: str, value: str) -> bool:
    return bool(_SECRET_NAME.search(name)) or redact_text(value) != value


def without_secrets(env: Mapping[str, str], passed: tuple[str, ...]) -> dict[str, str]:
    """Also without what names a socket or a folder that is not there inside."""
    kept = {
        name: value
        for name, value in {**env, **indexes_without_logins(env)}.items()
        if not (_OF_THE_OUTSIDE.fullmatch(name) or is_secret(name, value))
    }
    return kept | {name: value for name, value in env.items() if matches_any(name, passed)}


def withheld(env: Mapping[str, str], passed: tuple[str, ...]) -> list[str]:
    return sorted(
        name for name, value in env.items() if is_secret(name, value) and not matches_any(name, passed)
    )


def stored_credentials() -> list[str]:
    """Hidden even where a folder above them shows. Root can read those in /etc with no capability."""
    places = {"/etc": _STORED_IN_ETC, Path.home(): _STORED_IN_HOME}
    return [f"{folder}/{name}" for folder, names in places.items() for name in names.split()]


def secret_files(folder: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder):
        folders[:] = set(folders) - REGENERABLE_NAMES - {".git", "site-packages"}
        for name in names:
            if (name in _MIXED or _DOTENV.fullmatch(name)) and not _SAMPLE.search(name):
                path = Path(os.path.realpath(os.path.join(parent, name)))
                is_readable = path.is_relative_to(folder) and path.is_file() and os.access(path, os.R_OK)
                if is_readable and path.stat().st_size < _LARGEST_SECRET_FILE:
                    yield path


def blanked(path: Path, *, is_tracked: bool) -> bytes:
    """What shows of a secret file. It keeps its size, by which git tells at a glance that nothing changed.

    A file that is committed is mostly settings, so it loses only the lines that hold a secret.
    """
    lines = path.read_bytes().splitlines(keepends=True)
    is_mixed = is_tracked or path.name in _MIXED
    return b"".join(line if is_mixed and not _holds_secret(line) else b"\n" * len(line) for line in lines)


def _holds_secret(line: bytes) -> bool:
    text = line.decode(errors="replace")
    name, value = re.match(r"([^=]*)=?(.*)", text, re.DOTALL).groups()  # type: ignore[union-attr]
    return redact_text(text) != text or bool(value.strip() and is_secret(name.strip(), value))
