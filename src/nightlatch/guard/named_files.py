"""What a tool does to the files that its arguments name, be it a Python tool or an MCP server's."""

import os
from collections.abc import Callable
from dataclasses import replace

from nightlatch.guard.paths import Reach, changes_files, folders_of, names_paths, only_looks, reach
from nightlatch.model.calls import Call
from nightlatch.model.effects import Effect, Kind, Level, Undo
from nightlatch.policy.facts import NO_FACTS
from nightlatch.policy.levels import judge
from nightlatch.policy.schema import Policy
from nightlatch.policy.subject import Subject

Analyser = Callable[[Call], tuple[Effect, ...]]


def level_of(call: Call, own: Effect, policy: Policy) -> Level:
    """The level that the rules give the tool itself."""
    return judge(Subject(call, NO_FACTS), own, policy).effect.level


def file_effects(call: Call, named: Reach, analyse: Analyser) -> tuple[Effect, ...]:
    """All that the likely reading of the arguments does, and the red lines that any other would cross."""
    likely = analyse(replace(call, acts=named.likely)) if named.likely else ()
    possible = analyse(replace(call, acts=named.possible)) if named.possible else ()
    return tuple(
        dict.fromkeys((*likely, *(effect for effect in possible if effect.level is Level.FORBIDDEN)))
    )


def grave_file_effects(
    call: Call, own: Effect, policy: Policy, workspace: str, analyse: Analyser
) -> tuple[Effect, ...]:
    """For a tool that may have nothing to do with this machine's files, whose `path` may be an API's.

    So only this counts: a secret, a red line, and a change that the tool's name announces, if nothing undoes
    it or it deletes too much.
    """
    folders = folders_of(call, workspace)
    if not names_paths(call.args, folders):
        return ()
    level = level_of(call, own, policy)
    # A name is believed only where a person sees the call anyway.
    only_reads = level is Level.L0 or (level is Level.L3 and only_looks(call.tool))
    named = reach(call.tool, call.args, folders, only_reads=only_reads)
    is_lasting = own.undo is Undo.IMPOSSIBLE and changes_files(call.tool)
    return tuple(
        effect
        for effect in file_effects(call, named, analyse)
        if effect.sensitive
        or effect.level is Level.FORBIDDEN
        or effect.kind is Kind.UNKNOWN
        or (effect.kind is Kind.DELETE and effect.count > policy.thresholds.files_per_call)
        or (is_lasting and effect.level is Level.L3 and _is_in_a_folder_here(effect.target))
    )


def _is_in_a_folder_here(path: str) -> bool:
    folder = os.path.dirname(path)
    return folder != "/" and os.path.isdir(folder)
