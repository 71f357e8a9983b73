"""A repository's commits, into the database and out of it again."""

import os
import re
import subprocess
import tempfile
from pathlib import Path

from nightlatch.fleet import cargo
from nightlatch.fleet.cargo import Pieces
from nightlatch.ledger.ledger import Ledger
from nightlatch.ledger.redaction import redact_text
from nightlatch.model.errors import NightlatchError
from nightlatch.policy.settings import without_password
from nightlatch.runs.worktrees import head_of
from nightlatch.scoring.results import Record
from nightlatch.undo.workspace.repository import Repository, run_git

_CLONE_SECONDS = 900
_SHA256_DIGITS = 64
_ORIGIN = "refs/remotes/origin"


class History(Record):
    """A commit, with its ancestors, their tags, and where origin was last known to be."""

    commit: str
    branch: str
    bundle: Pieces
    shallow: str
    """Git's list of the commits whose parents are missing."""


def send_history(ledger: Ledger, repository: Repository) -> History:
    commit = head_of(repository.top)
    tags = repository.git("for-each-ref", "--format=%(refname)", f"--merged={commit}", "refs/tags").split()
    branch = repository.git("symbolic-ref", "--quiet", "--short", "HEAD", may_miss=True).strip()
    shallow = repository.common / "shallow"
    return History(
        commit=commit,
        branch=branch or "main",
        bundle=send_commits(
            ledger, repository, "HEAD", *tags, *_origins_branches(repository, commit, branch)
        ),
        shallow=shallow.read_text() if shallow.exists() else "",
    )


def _origins_branches(repository: Repository, commit: str, branch: str) -> list[str]:
    """Without them, a push's card would list the whole history as new. Other people's branches stay."""
    resolved = "--format=%(if)%(symref)%(then)%(symref)%(else)%(refname)%(end)"
    usual = (f"{_ORIGIN}/{name}" for name in ("HEAD", "main", "master", branch) if name)
    merged = repository.git("for-each-ref", resolved, f"--merged={commit}", _ORIGIN)
    return sorted({*merged.split(), *repository.git("for-each-ref", resolved, *usual).split()})


def send_commits(ledger: Ledger, repository: Repository, *revisions: str) -> Pieces:
    with tempfile.TemporaryDirectory(prefix="nightlatch-") as folder:
        bundle = Path(folder, "bundle")
        repository.git(
            "bundle", "create", "--quiet", str(bundle), "--stdin", stdin="\n".join((*revisions, ""))
        )
        cargo.require_fit(bundle.stat().st_size, "The git history", "A shallow clone may fit.")
        return cargo.send(ledger, bundle.read_bytes())


def receive_commits(ledger: Ledger, repository: Repository, bundle: Pieces) -> dict[str, str]:
    """Adds the objects and moves no ref. Returns where the sender's refs pointed."""
    with tempfile.NamedTemporaryFile(prefix="nightlatch-") as file:
        file.write(cargo.receive(ledger, bundle))
        file.flush()
        lines = repository.git("bundle", "unbundle", file.name).splitlines()
    return {name: value for value, name in map(str.split, lines)}


def check_out(ledger: Ledger, history: History, top: Path, settings: dict[str, str]) -> None:
    """Makes a new clone in an empty folder."""
    hashes = "sha256" if len(history.commit) == _SHA256_DIGITS else "sha1"
    run_git("init", "--template=", f"--object-format={hashes}", f"--initial-branch={history.branch}", cwd=top)
    repository = Repository(top, top / ".git", top / ".git")
    if history.shallow:
        (repository.common / "shallow").write_text(history.shallow)
    refs = receive_commits(ledger, repository, history.bundle) | {"HEAD": history.commit}
    repository.git("update-ref", "--stdin", stdin="".join(f"update {n} {v}\n" for n, v in refs.items()))
    repository.git("reset", "--quiet", "--hard")
    for name, value in settings.items():
        repository.git("config", "--", name, value)


def send_remote_history(ledger: Ledger, url: str, branch: str, *, is_origin: bool) -> History:
    """Fetches with this machine's own git settings and credentials."""
    with tempfile.TemporaryDirectory(prefix="nightlatch-") as folder:
        top = Path(folder).resolve()
        command = ["git", "clone", "--quiet", "--no-checkout", "--single-branch", f"--branch={branch}"]
        try:
            done = subprocess.run(
                [*command, f"--origin={'origin' if is_origin else 'followed'}", "--", url, str(top)],
                cwd="/",
                env={**os.environ, "GIT_TERMINAL_PROMPT": "0"},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                errors="replace",
                timeout=_CLONE_SECONDS,
            )
        except subprocess.TimeoutExpired:
            raise NightlatchError(f"{url} could not be fetched in {_CLONE_SECONDS} seconds.") from None
        if done.returncode:
            raise NightlatchError(f"{branch} could not be fetched: {redact_text(done.stderr.strip())}")
        return send_history(ledger, Repository(top, top / ".git", top / ".git"))


def remote_url(repository: Repository, name: str) -> str:
    """Without its login. Empty if there is no such remote."""
    url = repository.git("config", "--get", f"remote.{name}.url", may_miss=True).strip()
    if url and ":" not in url:
        return str((repository.top / url).resolve())
    return without_password(re.sub(r"(?i)^(https?://)[^/]*@", r"\1", url))
