"""Whether a statement may do away with rows that no preview has listed."""

import re

from nightlatch.effects.data.sql import Sort, Statement
from nightlatch.effects.programs.arguments import words
from nightlatch.undo.rows import Impact

_DROPS_ROWS = re.compile(r"\bDROP\b(?!\s+(?:INDEX|VIEW|TRIGGER|CONSTRAINT|DEFAULT|NOT)\b)", re.IGNORECASE)
_RENAMES = re.compile(r"\b(?:RENAME|SET\s+SCHEMA|DETACH)\b", re.IGNORECASE)
_HOLDS_NO_ROWS = re.compile(r"\s*ALTER\s+(?:INDEX|SEQUENCE|TRIGGER|TYPE|VIEW)\b", re.IGNORECASE)
_REWRITES_ROWS = re.compile(
    r"\bALTER\b[^;]{1,200}\bTYPE\b[^;]{1,200}\bUSING\b(?!\s+INDEX)|\(\s*(?:DELETE|UPDATE|MERGE)\s",
    re.IGNORECASE,
)
_UPKEEP = words("ANALYSE ANALYZE CHECKPOINT REINDEX VACUUM")


def loses_unseen_rows(statement: Statement, impact: Impact | None) -> bool:
    if impact:
        return bool(impact.unsaved)
    is_opaque = statement.sort is Sort.UNKNOWN
    if is_opaque or statement.verb == "TRUNCATE" or _DROPS_ROWS.search(statement.text):
        return True
    return statement.sort is not Sort.READ and bool(_REWRITES_ROWS.search(statement.text))


def may_cross_a_skip(statement: Statement, impact: Impact | None) -> bool:
    """A skipped row is known by its table and its key, so renaming those would lose track of it."""
    if statement.verb == "ALTER" and _RENAMES.search(statement.text):
        return not _HOLDS_NO_ROWS.match(statement.text) or loses_unseen_rows(statement, impact)
    return statement.verb not in _UPKEEP and loses_unseen_rows(statement, impact)
