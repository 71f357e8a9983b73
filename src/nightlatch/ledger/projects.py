"""Which events are a workspace's.

On one machine, each workspace has its own, under its path. In a team the same project lies at another path on
each machine, so it goes by a name.
"""

import os

from nightlatch.ledger import queries
from nightlatch.ledger.chain import Chain

PROJECT_VARIABLE = "NIGHTLATCH_PROJECT"
DEFAULT = "default"
NAMED = "project.named"
"""Gives a name to a history that was imported, whose events stay under the path that they were made at."""


def project_name() -> str:
    return os.environ.get(PROJECT_VARIABLE, "").strip() or DEFAULT


def project_of(chain: Chain, workspace: str) -> str:
    if not (chain.url and workspace):
        return workspace
    name = project_name()
    if name == DEFAULT and queries.find_subjects(
        chain.database, {"workspace": workspace, "topic": "policy"}, 0
    ):
        return workspace  # one of several that were imported together
    named = queries.event_rows(
        chain.database, {"workspace": "", "subject": f"project:{name}"}, newest_first=True
    )
    return next((str(queries.to_event(row).body["filed_under"]) for row in named), name)
