"""Where the person's pip, uv and npm download from, so that they do the same in a sandbox.

Only the person's own settings count. A file in the workspace could name any host that an agent likes.
"""

import configparser
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from nightlatch.model.places import is_within

_VARIABLE = re.compile(
    r"(?:PIP|UV)_(?:EXTRA_)?INDEX_URL|UV_(?:DEFAULT_)?INDEX|(?i:npm_config_registry)|GOPROXY"
)
_INDEX = re.compile(r"(?:extra-)?index-url|(?:@[\w.-]+:)?registry")
_CERTIFICATES = ("cert", "cafile")
_ALSO_CARRIED = ("trusted-host", "strict-ssl", "timeout")
_PROXIES = ("https-proxy", "proxy")
_URL = re.compile(r"https?://[^\s,|]+")
_LOGIN = re.compile(r"(?<=://)[^/\s]*@")


@dataclass(frozen=True)
class Mirrors:
    pip: Mapping[str, str]
    npm: Mapping[str, str]
    env: Mapping[str, str]

    @classmethod
    def configured(cls, env: Mapping[str, str], writable: Sequence[Path]) -> "Mirrors":
        def texts(*files: Path | str) -> Iterator[str]:
            for file in filter(os.path.isfile, files):
                if not any(is_within(os.path.realpath(file), str(folder)) for folder in writable):
                    with suppress(OSError):
                        yield Path(file).read_text(encoding="utf-8-sig", errors="replace")

        home = Path.home()
        pip_files = texts(
            "/etc/xdg/pip/pip.conf",
            "/etc/pip.conf",
            home / ".pip/pip.conf",
            Path(env.get("XDG_CONFIG_HOME") or home / ".config", "pip/pip.conf"),
            env.get("PIP_CONFIG_FILE", ""),
        )
        npmrc = env.get("NPM_CONFIG_USERCONFIG") or env.get("npm_config_userconfig") or home / ".npmrc"
        pip = {name: value for text in pip_files for name, value in _pip_settings(text)}
        npm = {name: value for text in texts(npmrc) for name, value in _npm_settings(text)}
        return cls(pip, npm, env)

    @property
    def hosts(self) -> list[str]:
        """As the policy would write them."""
        indexes = [value for name, value in self._settings() if _INDEX.fullmatch(name)]
        found = []
        for url in _URL.findall(" ".join((*indexes, *indexes_without_logins(self.env).values()))):
            with suppress(ValueError):  # the package manager will say what is wrong with it
                parts = urlsplit(_LOGIN.sub("", url))
                found += [parts.netloc.lower()] if parts.hostname and parts.port != 0 else []
        return found

    @property
    def certificates(self) -> list[Path]:
        named = (os.path.expanduser(value) for name, value in self._settings() if name in _CERTIFICATES)
        return [Path(name) for name in named if os.path.isabs(name)]

    @property
    def proxy(self) -> str:
        in_env = (self.env.get(name, "") for name in ("PIP_PROXY", "npm_config_https_proxy"))
        in_files = (settings.get(name, "") for settings in (self.pip, self.npm) for name in _PROXIES)
        return next((url for url in (*in_env, *in_files) if url not in ("", "false", "null")), "")

    @property
    def home_files(self) -> dict[str, bytes]:
        """With no login. The empty proxy overrides any in /etc, since the sandbox has its own."""
        files = {".config/pip/pip.conf": ("[global]\nproxy =\n", self.pip), ".npmrc": ("", self.npm)}
        return {name: (head + _lines(own)).encode() for name, (head, own) in files.items() if own}

    def _settings(self) -> list[tuple[str, str]]:
        return [*self.pip.items(), *self.npm.items()]


def indexes_without_logins(env: Mapping[str, str]) -> dict[str, str]:
    """Leaving one out for its login would send a private package's name to the public registry."""
    return {name: _LOGIN.sub("", value) for name, value in env.items() if _VARIABLE.fullmatch(name)}


def _lines(settings: Mapping[str, str]) -> str:
    return "".join(
        f"{name} = {' '.join(_LOGIN.sub('', value).split())}\n"
        for name, value in settings.items()
        if _INDEX.fullmatch(name) or name in (*_CERTIFICATES, *_ALSO_CARRIED)
    )


def _pip_settings(text: str) -> Iterator[tuple[str, str]]:
    parser = configparser.RawConfigParser(strict=False)
    with suppress(configparser.Error):
        parser.read_string(text)
        for section in filter(parser.has_section, ("global", "install")):
            yield from ((name.replace("_", "-"), value) for name, value in parser.items(section))


def _npm_settings(text: str) -> Iterator[tuple[str, str]]:
    for name, _, value in (line.partition("=") for line in text.splitlines()):
        yield name.strip(), value.strip().strip("\"'")
