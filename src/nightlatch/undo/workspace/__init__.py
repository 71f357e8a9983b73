"""Restore points: a workspace's files and git state, saved around each action so that it can be undone."""

from nightlatch.undo.workspace.points import RestorePoints
from nightlatch.undo.workspace.records import Change, Conflict, Plan, Point, Reversal, Step

__all__ = ["Change", "Conflict", "Plan", "Point", "RestorePoints", "Reversal", "Step"]
