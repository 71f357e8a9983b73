"""What the programs that agents use would do. The knowledge is in `data/`, one entry for each program."""

from dataclasses import replace

from nightlatch.effects import http
from nightlatch.effects.inspection import Command, Inspector
from nightlatch.effects.programs import catalogue
from nightlatch.effects.programs.actions import ACTIONS
from nightlatch.effects.programs.matching import judge
from nightlatch.effects.programs.readers import READERS

__all__ = ["inspect_program", "rules"]


def inspect_program(command: Command, inspector: Inspector) -> bool:
    """Reports the command's effects to the inspector. False means that the program is unknown."""
    name = catalogue.built_in_name(command.program)
    if name is not None:
        if name != command.program:
            command = replace(command, program=name)
        READERS.get(name, judge)(command, catalogue.built_in(name), inspector)
        return True
    entry = catalogue.from_policy(command.program, inspector.scene.programs)
    if entry is None:
        return False
    # Database clients and interpreters are built in too, so their readers come before the policy's entry.
    from nightlatch.effects.code import inspect_interpreter
    from nightlatch.effects.data import inspect_client

    if not inspect_client(command, inspector) and not inspect_interpreter(command, inspector):
        judge(command, entry, inspector)
    return True


def rules() -> frozenset[str]:
    """The id of every built-in rule that a program or an HTTP request can lead to."""
    actions = ACTIONS.keys() - {"run"}
    return http.RULES | {f"{name}.{action}" for name in catalogue.built_in_tables() for action in actions}
