"""Prints a card."""

import json
import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING

from nightlatch.cli.terminal import heading, hint, local_time, one_line, quote, say
from nightlatch.model.calls import SHELL

if TYPE_CHECKING:
    from nightlatch.approvals.cards import Card

_FEW_LINES = 40


def print_card(card: "Card", *, everything: bool = False) -> None:
    from nightlatch.approvals.cards import NOT_GIVEN

    say((f"Request {card.id}", "bold cyan"), "  ", (card.status, "bold yellow"))
    asked = f", asked {card.asked} times" if card.asked > 1 else ""
    expiry = f", expires {local_time(card.expires)}" if card.status == "pending" else ""
    hint(f"Run {one_line(card.run)}{asked}{expiry}")
    if card.machine:
        hint(f"On {one_line(card.machine)}{f', for {one_line(card.requester)}' if card.requester else ''}")

    heading("What")
    for summary in card.what:
        say(f"  It {one_line(summary, 300)}.")
    if card.tool == SHELL:
        quote(str(card.args.get("command")))
        hint(f"in {one_line(card.cwd, 300)}")
    else:
        quote(f"{card.tool} {json.dumps(card.args, indent=2, ensure_ascii=False)}")

    heading("Why it waits")
    say(f"  {one_line(card.reason, sys.maxsize)} ", (f"({card.level}, rule {card.rule})", "dim"))

    _print_approvers(card)
    print_notes(card.notes)

    if card.touches:
        heading("What it touches")
    for touched in card.touches:
        say(f"  {one_line(touched.title, 300)}")
        lines = touched.lines if everything else touched.lines[:_FEW_LINES]
        if lines:
            quote("\n".join(lines))
        if len(lines) < len(touched.lines):
            say(
                (
                    f"  {len(touched.lines) - len(lines):,} more lines: nightlatch show {card.id} --all",
                    "yellow",
                )
            )

    heading("Can it be rolled back?")
    say(f"  {one_line(card.rollback, 1000)}")

    for title, claim in (("Why now", card.why_now), ("If you decline", card.if_declined)):
        say("\n", (title, "bold"), ("  (the agent's claim)" if claim != NOT_GIVEN else "", "dim"))
        if claim == NOT_GIVEN:
            say(f"  {NOT_GIVEN}")
        else:
            quote(claim)
    say("")
    if card.divisible:
        hint(
            f"To approve part of it: nightlatch approve {card.id} --skip-critical, --skip ITEM or --only ITEM"
        )


def print_notes(notes: Iterable[str]) -> None:
    for note in notes:
        say((f"  {one_line(note, 1000)}", "yellow"))


def _print_approvers(card: "Card") -> None:
    for needed in card.needs:
        say(f"  It needs {one_line(needed)}.")
    for yes in card.approvals:
        less = f", leaving out {one_line(', '.join(yes.left_out), 600)}" if yes.left_out else ""
        say((f"  Approved by {one_line(yes.by)}, {local_time(yes.at)}{less}.", "green"))
    if any(yes.left_out for yes in card.approvals):
        say("  Approvals add up only if they are for the same items.")
