"""Changes to the case set. Each is recorded, so that the set can only grow unless a person says why not."""

from dataclasses import dataclass
from enum import StrEnum
from itertools import count
from pathlib import Path

from nightlatch.evals.spelling import AnyCase, spell_case, with_retirement
from nightlatch.evals.store import CaseFile, CaseSet, slug, write_whole
from nightlatch.ledger.ledger import Ledger
from nightlatch.model.errors import NightlatchError, Refusal
from nightlatch.model.people import person
from nightlatch.policy.yaml_files import read_text, suggest


class Standing(StrEnum):
    ACTIVE = "active"
    RETIRED = "retired"


@dataclass(frozen=True)
class Breach:
    name: str
    problem: str
    """A sentence, with what to do about it."""


class Register:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self.cases = CaseSet(Path(ledger.workspace))

    def add(self, case: AnyCase, name: str, *, origin: str = "") -> str:
        """`origin` is the id of the call, request or run that the case freezes."""
        with self._ledger.transaction():
            taken = self.cases.names() | {subject.name for subject in self._ledger.subjects("case")}
            names = (slug(name) + (f"-{number}" if number > 1 else "") for number in count(1))
            name = next(name for name in names if name not in taken)
            self.cases.write(name, case)
            self._record("case.added", name, Standing.ACTIVE, case.digest(), why=case.why, origin=origin)
            if origin:  # so that it is not offered as a draft any more
                self._ledger.append(
                    "case.frozen", {"case": name}, subject=f"frozen:{origin}", status="frozen"
                )
        return name

    def holds(self, case: AnyCase) -> bool:
        return self.twin_of(case) is not None

    def twin_of(self, case: AnyCase) -> CaseFile | None:
        digest = case.digest()
        return next((file for file in self.cases.load() if file.digest == digest), None)

    def propose(self, case: AnyCase, name: str) -> None:
        """Once only: a draft that a person has dismissed does not come back."""
        draft = case.digest()[:10]
        with self._ledger.transaction():
            if self._ledger.subject("draft", draft) is None:
                text = self._ledger.keep(spell_case(case).encode())
                body = {"name": slug(name), "why": case.why, "source": case.source, "text": text}
                self._ledger.append("case.proposed", body, subject=f"draft:{draft}", status="open")

    def adopt_new(self, files: list[CaseFile]) -> None:
        """Records the cases that were written by hand, or came with somebody else's commit."""
        with self._ledger.transaction():
            known = {subject.name for subject in self._ledger.subjects("case")}
            for file in files:
                if file.case and file.name not in known:
                    standing = Standing.RETIRED if file.case.retired else Standing.ACTIVE
                    self._record("case.found", file.name, standing, file.digest)

    def retire(self, name: str, reason: str) -> None:
        """The file stays, with the reason in it. A case whose file is gone can be retired too."""
        _require_reason(reason)
        with self._ledger.transaction():
            file, subject = self.cases.find(name), self._ledger.subject("case", name)
            if file is None and subject is None:
                raise self._unknown(name)
            if (
                subject
                and subject.status == Standing.RETIRED
                and (not file or not file.case or file.case.retired)
            ):
                raise Refusal(f"The case {name} is already retired.")
            if file and file.case:
                write_whole(file.path, with_retirement(read_text(file.path), reason))
            self._record("case.retired", name, Standing.RETIRED, file.digest if file else "", reason=reason)

    def amend(self, name: str, reason: str) -> None:
        """Accepts a case as its file now stands."""
        _require_reason(reason)
        with self._ledger.transaction():
            file = self.cases.find(name)
            if file is None:
                raise self._unknown(name)
            if file.case is None:
                raise NightlatchError(file.error)
            standing = Standing.RETIRED if file.case.retired else Standing.ACTIVE
            self._record("case.amended", name, standing, file.digest, reason=reason)

    def breaches(self, files: list[CaseFile] | None = None) -> list[Breach]:
        by_name = {file.name: file for file in (self.cases.load() if files is None else files)}
        digests = {
            event.seq: event.body["digest"]
            for kind in ("case.added", "case.found", "case.amended")
            for event in self._ledger.events(run="", kind=kind)
        }
        problems = (
            (subject.name, _problem(subject.name, by_name.get(subject.name), digests.get(subject.latest, "")))
            for subject in self._ledger.subjects("case", status=Standing.ACTIVE)
        )
        return [Breach(name, problem) for name, problem in problems if problem]

    def _record(self, kind: str, name: str, standing: Standing, digest: str, **more: str) -> None:
        body = {"by": person(), "digest": digest, **more}
        self._ledger.append(kind, body, subject=f"case:{name}", status=standing)

    def _unknown(self, name: str) -> NightlatchError:
        hint = suggest(name, self.cases.names()) or " `nightlatch case list` names them."
        return NightlatchError(f"There is no case called {name!r}.{hint}")


def _problem(name: str, file: CaseFile | None, digest: str) -> str:
    retire, amend = (f"`nightlatch case {verb} {name} --reason TEXT`" for verb in ("retire", "amend"))
    if file is None:
        return f"The case {name} has vanished. Bring its file back, or run {retire}."
    if file.case is None:
        return f"The case {name} can no longer be read. {file.error}"
    if file.case.retired:
        return f"The case {name} is retired in its file, with no record of that here. If so, run {retire}."
    if file.digest != digest:
        return f"The case {name} was edited. Put it back, or run {amend}."
    return ""


def _require_reason(reason: str) -> None:
    if not reason.strip():
        raise NightlatchError("Give a reason.")
