"""What a call is known by when an agent makes it again, which is seldom in the same words."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from nightlatch.approvals.previews import MOST_OUTCOMES, Declared
from nightlatch.ledger.calls import effect_fields, read_effect
from nightlatch.ledger.ledger import Ledger
from nightlatch.ledger.redaction import redact
from nightlatch.model.calls import SHELL, Call
from nightlatch.model.effects import Effect, Kind
from nightlatch.model.places import LONGEST_PATH, in_any_run, worktree_around

_SOME_VERSION = "*"
_NUMERAL = re.compile(r"-?(?:0|[1-9][0-9]{0,18})(?:\.0{1,8}|(\.[0-9]{1,8}))?")
"""Not `007`, which may be another id than 7."""


class Attempt(NamedTuple):
    """What is compared of a call."""

    call: Call
    fingerprint: str
    effects: Sequence[Effect]
    declared: Declared | None

    def aim(self, ledger: Ledger) -> str:
        return ledger.fingerprint(self.declared.aim) if self.declared and self.declared.aim else ""

    @property
    def unread(self) -> str:
        return self.declared.unread if self.declared else ""

    def may_be_aimed_like(self, earlier: Mapping[str, Any]) -> bool:
        """Two aims cannot be compared if a setting could be read for only one of them."""
        return bool(self.unread != earlier.get("unread", "")) or self.has_moved_since(earlier)

    @property
    def is_in_worktree(self) -> bool:
        return bool(worktree_around(self.call.cwd, self.call.run))

    def has_moved_since(self, earlier: Mapping[str, Any]) -> bool:
        """Into a worktree or out of one, which changes the paths in a tool's set-up."""
        has_aim = bool(self.declared and self.declared.aim)
        return has_aim and self.is_in_worktree != earlier.get("in_worktree", False)

    def marks(self, ledger: Ledger) -> list[str]:
        """Of the whole call. Empty if its fingerprint tells all."""
        spellings = [self.fingerprint]
        if self.call.tool != SHELL and (args := _respelt(self.call.args, _as_number)) != self.call.args:
            spellings.append(ledger.fingerprint(self.call.tool, args))
        if not (self.declared and (self.declared.aim or self.declared.outcome)):
            return spellings if spellings[1:] else []
        aim, outcome = self.declared.aim, self.declared.outcome
        return [ledger.fingerprint(aim, part) for part in (*spellings, outcome) if part]

    def loose_marks(self, ledger: Ledger) -> list[str]:
        """Without nulls, and with words as paths. Calls that share one may still differ: it is no proof."""
        call, aim = self.call, self.declared.aim if self.declared else ""
        if call.tool == SHELL:
            return []
        given = _respelt({name: it for name, it in call.args.items() if it is not None}, _as_number)
        located = _respelt(given, partial(_as_path, call.cwd, worktree_around(call.cwd, call.run)))
        return [ledger.fingerprint(aim, call.tool, args)[:16] for args in (given, located)]

    @property
    def runs_code(self) -> bool:
        return any(effect.kind is Kind.RUN for effect in self.effects)

    def command_mark(self, ledger: Ledger) -> str:
        """If it runs a script, which may be mended, with what it does. A glob may just match more."""
        done = sorted({(it.rule, it.target, it.argv) for it in self.effects}) if self.runs_code else []
        return ledger.fingerprint(self.fingerprint, self.call.cwd, done)

    def item_marks(self, ledger: Ledger) -> list[str]:
        """Of its change to each row."""
        return _marks_at(ledger, self.declared.aim, self.declared.item_outcomes) if self.declared else []

    def table_marks(self, ledger: Ledger) -> list[str]:
        return _marks_at(ledger, self.declared.aim, self.declared.tables) if self.declared else []

    @property
    def has_too_many_changes(self) -> bool:
        return self.declared is not None and len(self.declared.item_outcomes) >= MOST_OUTCOMES

    def fields(self, ledger: Ledger) -> dict[str, object]:
        """What a veto of it would need to have been recorded."""
        doubts: dict[str, object] = {"unread": self.unread} if self.unread else {}
        doubts |= {"in_worktree": True} if self.is_in_worktree else {}
        doubts |= {"loose_marks": loose} if (loose := self.loose_marks(ledger)) else {}
        if not (marks := self.marks(ledger)):
            return doubts
        return doubts | {
            "marks": marks,
            "item_marks": self.item_marks(ledger),
            "table_marks": self.table_marks(ledger),
        }


def _respelt(value: Any, respell: Callable[[str], object]) -> Any:
    if isinstance(value, Mapping):
        return {name: _respelt(item, respell) for name, item in value.items()}
    if isinstance(value, list):
        return [_respelt(item, respell) for item in value]
    return respell(value) if isinstance(value, str) else value


def _as_number(text: str) -> object:
    """A model writes 10 in one call and "10" in the next."""
    if numeral := _NUMERAL.fullmatch(text):
        return float(text) if numeral[1] else int(text.partition(".")[0])
    return text


def _as_path(cwd: str, worktree: str, text: str) -> str:
    """Any word may be a file's name."""
    if not text or "://" in text or "\n" in text or len(text) > LONGEST_PATH:
        return text
    return in_any_run(os.path.normpath(os.path.join(cwd, text)), worktree)


def _marks_at(ledger: Ledger, aim: str, parts: Iterable[str]) -> list[str]:
    return [ledger.fingerprint(aim, part)[:16] for part in parts]


def deeds(ledger: Ledger, tool: str, effects: Iterable[Effect], *, widely: bool = False) -> set[str]:
    """A mark for each thing that a command does. `widely` gives those of every veto that it goes against."""
    found = (deed for effect in effects for deed in _deeds(effect, widely)) if tool == SHELL else ()
    return {ledger.fingerprint(*deed) for deed in found}


def _deeds(found: Effect, widely: bool) -> Iterator[tuple[object, ...]]:
    from nightlatch.effects.programs.dependencies import named_packages  # slow to load, and seldom needed

    effect = read_effect(redact(effect_fields(found)))  # the vetoed call is known only as it was recorded
    packages = named_packages(effect.argv) if effect.kind is Kind.INSTALL else []
    for package in packages:
        # Two installs are apart only if each names a version, and those differ.
        yield package
        if widely:
            yield package._replace(version="" if package.version else _SOME_VERSION)
        elif package.version:
            yield package._replace(version=_SOME_VERSION)
    if not packages:
        yield effect.summary, effect.target, effect.argv[1:]
