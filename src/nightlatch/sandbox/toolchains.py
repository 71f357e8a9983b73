"""What has to show in a sandbox for programs to start, wherever they are installed."""

import os
import re
import shutil
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

import nightlatch
from nightlatch.model.places import is_within

_IN_HOME = (
    ".asdf .bun/bin .cargo/bin .deno/bin .local/lib .local/pipx/venvs .local/share/fnm .local/share/mise "
    ".local/share/pipx/venvs .local/share/uv/python .local/share/uv/tools .nodenv .nvm .pyenv .rbenv .rustup "
    ".sdkman/candidates .volta .tool-versions .cache/ms-playwright"
)
_OF_AN_INSTALLATION = ("bin", "conda-meta", "include", "lib", "lib64", "libexec", "pyvenv.cfg", "ssl")
_NAMING_FOLDERS = (
    "ASDF_DATA_DIR CURL_CA_BUNDLE GOROOT JAVA_HOME LD_LIBRARY_PATH NODE_EXTRA_CA_CERTS NODE_PATH NVM_DIR "
    "PIP_CERT PLAYWRIGHT_BROWSERS_PATH PYENV_ROOT PYTHONPATH REQUESTS_CA_BUNDLE RUSTUP_HOME SSL_CERT_DIR "
    "SSL_CERT_FILE NPM_CONFIG_CAFILE npm_config_cafile GIT_SSL_CAINFO CARGO_HTTP_CAINFO"
)
_SCRIPTS = (".py", ".js", ".mjs", ".cjs", ".ts", ".rb", ".pl", ".sh")
_MOST_NEIGHBOURS = 200


def own(writable: Sequence[Path]) -> list[Path]:
    """Nightlatch itself, which the hooks and the keeper need, and the person's toolchains."""
    found = [
        Path(nightlatch.__file__).parent,
        *_program(Path(sys.executable)),
        *_named_in(os.environ, writable),
    ]
    found += (Path(folder) for folder in sys.path if folder.endswith("-packages"))
    return [*found, *map(Path.home().joinpath, _IN_HOME.split())]


def needed_by(argv: Sequence[str], cwd: Path, env: Mapping[str, str], writable: Sequence[Path]) -> list[Path]:
    """Beyond `own`: a command's program, and the files that its arguments name."""
    changed = {name: value for name, value in env.items() if os.environ.get(name) != value}
    found = [*_named_in(changed, writable), *_interpreter_of(cwd / ".venv"), *_interpreter_of(cwd / "venv")]
    for word in map(os.fspath, argv[:1]):
        if name := str(cwd / word) if "/" in word else shutil.which(word, path=env.get("PATH")):
            program = Path(name).absolute()
            found += (
                _interpreter_of(program.parent.parent) if _is_in(program, writable) else _program(program)
            )
    for word in argv:
        if os.path.isfile(file := cwd / word) and not _is_in(file, writable):
            found += (file, *_neighbours(file))
    return found


def _is_in(path: Path, writable: Sequence[Path]) -> bool:
    """A link or a `.pth` file that an earlier agent left there could name anything, so none is followed."""
    spellings = (os.path.normpath(path), os.path.join(os.path.realpath(path.parent), path.name))
    return any(is_within(spelling, str(folder)) for folder in writable for spelling in spellings)


def _named_in(env: Mapping[str, str], writable: Sequence[Path]) -> Iterator[Path]:
    for folder in _folders(env.get("PATH", "")):
        if _is_in(folder, writable):
            yield from _interpreter_of(folder.parent)
        elif not _is_system(folder):
            yield from (folder, *_installation(folder))
            with suppress(OSError):
                links = [Path(entry) for entry in os.scandir(folder) if entry.is_symlink()]
                for target in {Path(os.path.realpath(link)) for link in links}:
                    yield from () if target.parent == folder else _home_of(target)
    for name in _NAMING_FOLDERS.split():
        yield from (path for path in _folders(env.get(name, "")) if not _is_in(path, writable))


def _folders(listed: str) -> Iterator[Path]:
    return (Path(entry) for entry in dict.fromkeys(listed.split(os.pathsep)) if os.path.isabs(entry))


def _is_system(path: Path) -> bool:
    return os.path.realpath(path).startswith(("/usr/", "/bin", "/sbin", "/nix/store/"))


def _program(path: Path) -> Iterator[Path]:
    yield from (path, *_installation(path.parent), *_home_of(Path(os.path.realpath(path))))
    with suppress(OSError), path.open("rb") as file:
        if (line := file.readline(256)).startswith(b"#!/"):
            interpreter = Path(os.fsdecode(line[2:].split()[0]))
            yield from (interpreter, *_installation(interpreter.parent))


def _home_of(real: Path) -> Iterator[Path]:
    if os.path.isfile(real) and not _is_system(real):
        yield from (real, *_installation(real.parent))
        yield from (folder for folder in real.parents if folder.name == "node_modules")


def _installation(programs: Path) -> Iterator[Path]:
    """Only the usual parts of the folder above, which may be the home or hold anything else."""
    if programs.name == "bin" and not _is_system(programs):
        yield from (programs.parent / name for name in _OF_AN_INSTALLATION)
        yield from _interpreter_of(programs.parent)
        for listing in programs.parent.glob("lib/python*/site-packages/*.pth"):  # editable installs
            with suppress(OSError):
                yield from (
                    Path(line) for line in os.fsdecode(listing.read_bytes()).splitlines() if line[:1] == "/"
                )


def _interpreter_of(venv: Path) -> Iterator[Path]:
    if os.path.isfile(venv / "pyvenv.cfg"):
        real = Path(os.path.realpath(venv / "bin/python"))
        if re.fullmatch(r".*/bin/(python|pypy)[\d.]*t?", str(real)) and real.is_file():
            yield venv / "bin/python"
            yield from () if _is_system(real) else (real.parents[1] / name for name in _OF_AN_INSTALLATION)


def _neighbours(script: Path) -> Iterator[Path]:
    """What a script may import from its own folder."""
    if script.suffix in _SCRIPTS and script.parent not in (Path("/tmp"), Path.home()):
        yield from islice(script.parent.glob(f"*{script.suffix}"), _MOST_NEIGHBOURS)
        yield from (file.parent for file in islice(script.parent.glob("*/__init__.py"), _MOST_NEIGHBOURS))
        yield from (script.parent / "node_modules", script.parent / "package.json")
