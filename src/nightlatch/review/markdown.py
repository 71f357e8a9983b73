"""The report as Markdown. Whatever an agent may have written goes in a code span, where it stays text."""

import re
from collections.abc import Iterator

from nightlatch.model.text import counted, local_time, one_line
from nightlatch.review.outline import outline
from nightlatch.review.sections import Report, Run
from nightlatch.runs.summaries import TaskSummary

_WIDTH = 500


def as_markdown(report: Report) -> str:
    return "\n".join(_lines(report)) + "\n"


def _lines(report: Report) -> Iterator[str]:
    yield f"# {report.answer.text}"
    for warning in report.warnings:
        yield f"\n> {_code(warning)}"
    for section in outline(report):
        yield f"\n## {section.title}\n"
        for row in section.rows:
            yield "- " + " ".join(
                filter(None, (_code(row.id), _code(row.text), row.note and f"**{row.note}**"))
            )
            if row.detail:
                yield f"  - {_code(row.detail)}"
        yield from (f"\n{advice}" for advice in section.advice)
    for task in report.tasks:
        yield from _task(task)
    for run in report.runs:
        yield from _run(run)


def _task(task: TaskSummary) -> Iterator[str]:
    yield f"\n## Task {_code(task.run)}: {task.status}\n\n{_code(task.goal)}\n"
    for proof in task.evidence:
        text = f"{proof.phase}, {proof.check}: {proof.summary}"
        yield f"- **{proof.status}**, rung {proof.rung}: {_code(text)}"
    for label, texts in (
        ("Tampering", task.tampering),
        ("For your sign-off", task.sign_off),
        ("Approved, and not made before it ended", task.unmade),
        ("Suggested", task.suggestions),
        ("Changed", task.changed),
    ):
        yield from (f"- {label}: {_code(text)}" for text in texts)


def _run(run: Run) -> Iterator[str]:
    facts = (local_time(run.started), counted(run.calls, "call"), run.protection)
    yield f"\n## Run {_code(run.id)}\n\n{', '.join(facts)}; money: {run.money}; tokens: {run.tokens}\n"
    if run.without_hooks:
        yield "- Its agent used no hooks."
    flags = (
        ("Over the budget", run.over_budget),
        ("Blocked connection", run.blocked),
        ("Unsaved", run.unsaved),
    )
    for label, texts in flags:
        yield from (f"- {label}: {_code(text)}" for text in texts)
    for action in run.actions:
        observed = f", would have been a {action.would_have_been}" if action.would_have_been else ""
        yield f"- {_code(action.id)} {_code(action.title)} ({action.status}{observed})"
        for change in action.changes:
            yield f"  - {change.what} {_code(change.name)}{' (uncertain)' * change.uncertain}"


def _code(text: str) -> str:
    line = one_line(text, _WIDTH)
    fence = "`" * (1 + max(map(len, re.findall("`+", line)), default=0))
    return f"{fence} {line} {fence}" if "`" in line else line and f"`{line}`"
