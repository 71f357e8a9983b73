"""The policy in force is the copy that a person adopted. Editing the file changes nothing."""

import hashlib
import io
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from ruamel.yaml import YAML

from nightlatch.approvals.members import Members
from nightlatch.ledger.connection import connection_of
from nightlatch.ledger.ledger import Ledger
from nightlatch.ledger.projects import PROJECT_VARIABLE
from nightlatch.model.errors import NightlatchError, Refusal
from nightlatch.model.people import person, signed_in
from nightlatch.model.places import POLICY_FILE
from nightlatch.policy.floors import lowered_floors
from nightlatch.policy.loading import parse_policy, read_policy_text
from nightlatch.policy.schema import Policy

_SUBJECT = "policy:adopted"


@dataclass(frozen=True)
class Edition:
    policy: Policy
    text: str
    version: str


@lru_cache(maxsize=64)
def edition(text: str, source: str = POLICY_FILE) -> Edition:
    return Edition(parse_policy(text, source), text, hashlib.sha256(text.encode()).hexdigest()[:12])


class Policies:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self.file = Path(ledger.workspace, POLICY_FILE)
        self.is_shared = bool(ledger.chain.url)

    def in_force(self) -> Edition:
        text = self.adopted_text()
        if text is None:
            with self._ledger.transaction():  # raises the real cause, if the ledger has lost its events
                pass
            if self.is_shared:
                raise NightlatchError(
                    f"No policy is in force for the project `{self._ledger.project}` in "
                    f"{self._ledger.chain.database.place}. Check the URL and {PROJECT_VARIABLE}, "
                    "or have a person run `nightlatch init` in the project's folder."
                )
            raise NightlatchError(
                f"No policy is in force in {self._ledger.workspace}. "
                "A person has to run `nightlatch init` or `nightlatch policy adopt` there."
            )
        return edition(text, "the adopted policy")

    def earlier(self, version: str) -> Policy | None:
        """None if it is no longer kept, or this release cannot read it."""
        adoptions = self._ledger.events(subject=_SUBJECT, newest_first=True)
        adoption = next((it for it in adoptions if it.body["policy"] == version), None)
        with suppress(NightlatchError):
            text = adoption and self._ledger.fetch(adoption.body["text"])
            return edition(text.decode()).policy if text else None
        return None

    def in_file(self) -> Edition:
        return edition(read_policy_text(self.file))

    def is_adopted(self) -> bool:
        return self._ledger.subject("policy", "adopted") is not None

    def was_adopted_here(self) -> bool:
        """Whether this very folder is a workspace. A team's policy is in force wherever one looks."""
        ledger = self._ledger
        if ledger.project == ledger.workspace:
            return self.is_adopted()
        return ledger.subject("workspace", _place(ledger)) is not None

    def note_workspace(self) -> None:
        """So that the folder stays a workspace without its policy file, and its calls have a requester."""
        is_new = self.is_shared and not self.was_adopted_here()
        if is_new or (signed_in() and not self.joined_by()):
            subject = f"workspace:{_place(self._ledger)}"
            self._ledger.append("workspace.joined", {"by": signed_in()}, subject=subject, status="on")

    def joined_by(self) -> str:
        joined = self._ledger.event(subject=f"workspace:{_place(self._ledger)}")
        return str(joined.body["by"]) if joined else ""

    def differs_from_file(self) -> bool:
        try:
            return read_policy_text(self.file) != self.adopted_text()
        except NightlatchError:
            return True

    def lowered_by(self, policy: Policy) -> list[str]:
        try:
            return lowered_floors(self.in_force().policy, policy) if self.is_adopted() else []
        except NightlatchError as error:
            return [f"The policy in force cannot be read, so its floors are unknown: {error}"]

    def adopt(self, text: str, *, lower_floors: bool = False) -> Edition:
        new = edition(text)
        with self._ledger.transaction():
            self.require_say()
            lowered = self.lowered_by(new.policy)
            if lowered and not lower_floors:
                advice = "If the owner means to, add --lower-floors."
                raise Refusal(
                    "\n".join(("This policy lowers what the one in force guarantees.", *lowered, advice))
                )
            self._record(new, {"by": person(), "lowered": lowered})
            self.note_workspace()
        return new

    def require_say(self) -> None:
        if connection := connection_of(self._ledger):
            raise Refusal(
                f"This workspace takes its policy from {connection.server}. An owner changes it there."
            )
        Members(self._ledger).require_owner("change the policy")

    def follow(self, text: str, server: str) -> None:
        """Puts a team's policy in force in this machine's own ledger."""
        if text != self.adopted_text():
            self._record(edition(text, "the team's policy"), {"by": server, "lowered": []})

    def _record(self, new: Edition, fields: Mapping[str, object]) -> None:
        with self._ledger.transaction():
            body = {**fields, "policy": new.version, "text": self._ledger.keep(new.text.encode())}
            self._ledger.append("policy.adopted", body, subject=_SUBJECT, status="in force")

    def add_rules(self, rules: Sequence[Mapping[str, str]]) -> Edition:
        """Appends rules and adopts the file, which must be the one in force, or edits would ride along."""
        if self.differs_from_file():
            raise Refusal(f"{POLICY_FILE} differs from the policy in force. Adopt it or put it back first.")
        yaml, text = YAML(), io.StringIO()
        yaml.preserve_quotes, yaml.width = True, 4096
        yaml.indent(sequence=4, offset=2)
        document = yaml.load(self.in_force().text)
        document["rules"] = document.get("rules") or []
        document["rules"].extend(map(dict, rules))
        yaml.dump(document, text)
        adopted = self.adopt(text.getvalue())
        self.file.write_text(adopted.text, encoding="utf-8")
        return adopted

    def adopted_text(self) -> str | None:
        return self._ledger.remember(_SUBJECT, self._look_up)

    def _look_up(self) -> str | None:
        adoption = self._ledger.event(subject=_SUBJECT)
        if adoption is None:
            return None
        text = self._ledger.fetch(adoption.body["text"])
        if text is None:
            raise NightlatchError(
                "The adopted policy is missing from the ledger. A person has to adopt it again."
            )
        return text.decode()


def _place(ledger: Ledger) -> str:
    return f"{ledger.chain.machine}:{ledger.workspace}"
