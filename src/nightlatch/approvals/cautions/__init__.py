"""A person's no to something that the policy allows: a call that was vetoed or refused, or items left out.

The agent is told, but telling binds nobody. So for a time, a call that would go against it is held.
"""

from collections.abc import Iterable, Sequence

from nightlatch.approvals.cautions import noes, skips, vetoes
from nightlatch.approvals.cautions.noes import REFUSED, note_refusal, refused_as
from nightlatch.approvals.cautions.register import end, in_force, standing
from nightlatch.approvals.cautions.skips import SKIPPED, note_skipped
from nightlatch.approvals.cautions.suspect import Suspect
from nightlatch.approvals.cautions.vetoes import VETOED, note_veto
from nightlatch.approvals.likeness import Attempt
from nightlatch.ledger.askers import Asker
from nightlatch.ledger.ledger import Ledger
from nightlatch.model.events import Event

__all__ = [
    "REFUSED",
    "SKIPPED",
    "VETOED",
    "against",
    "ended_by",
    "lift_veto",
    "note_refusal",
    "note_skipped",
    "note_veto",
    "refused_as",
    "standing",
]


def against(
    ledger: Ledger,
    cautions: Iterable[Event],
    attempt: Attempt,
    asker: Asker,
    only: Sequence[str] | None,
    for_person: bool,
) -> dict[str, str]:
    """By rule, why the call has to wait. `only` is the items that it would be kept to."""
    found, left_out, suspect = dict[str, str](), list[Event](), Suspect(ledger, attempt)
    for caution in in_force(cautions):
        body = caution.body
        if "marks" not in body:
            left_out.append(caution)
            continue
        is_the_call = not suspect.marks.isdisjoint(body["marks"])
        if "refused" in body:
            rule = REFUSED
            why = noes.for_the_call(body, suspect) if is_the_call else noes.for_its_like(body, suspect)
        else:
            rule = VETOED
            why = vetoes.for_the_call(caution) if is_the_call else vetoes.for_its_like(caution, suspect)
        if why and (is_the_call or rule not in found):
            found[rule] = why
    if why := skips.for_its_items(ledger, left_out, attempt, asker, only, for_person):
        found[SKIPPED] = why
    return found


def ended_by(ledger: Ledger, attempt: Attempt) -> set[str]:
    """The rules of the noes that a yes to this call would end. One that it only may repeat stands."""
    suspect = Suspect(ledger, attempt)
    marked = (it.body for it in in_force(standing(ledger)) if "marks" in it.body)
    return {
        REFUSED if "refused" in no else VETOED
        for no in marked
        if not suspect.marks.isdisjoint((*no["marks"], *no["deeds"]))
    }


def lift_veto(ledger: Ledger, attempt: Attempt) -> None:
    """For a call that a person has approved after all. What else the vetoed command did stays vetoed."""
    known_by = Suspect(ledger, attempt).marks
    for caution in standing(ledger):
        marks, vetoed = caution.body.get("marks", ()), caution.body.get("deeds", ())
        rest = [deed for deed in vetoed if deed not in known_by]
        if not known_by.isdisjoint(marks) or (vetoed and not rest and not caution.body.get("too_many")):
            end(ledger, caution)
        elif len(rest) < len(vetoed):
            ledger.append("caution.noted", {**caution.body, "deeds": rest}, subject=caution.subject)
