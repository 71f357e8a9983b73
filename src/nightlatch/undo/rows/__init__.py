"""Previews, saves and puts back the rows that a statement changes, in SQLite and PostgreSQL."""

from .changes import MAX_ROWS, Executed, Impact, RowChange, RowConflict, RowPlan, RowReversal, with_cascaded
from .database import Database
from .images import outcome, row_outcomes, rows_in

__all__ = [
    "MAX_ROWS",
    "Database",
    "Executed",
    "Impact",
    "RowChange",
    "RowConflict",
    "RowPlan",
    "RowReversal",
    "outcome",
    "row_outcomes",
    "rows_in",
    "with_cascaded",
]
