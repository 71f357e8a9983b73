"""Works out what a call would do, without running any of it."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import replace

from nightlatch.effects import dispatch, fallback
from nightlatch.effects.files.zones import zones_in
from nightlatch.effects.invocation import Invocation
from nightlatch.effects.limits import MAX_BYTES, MAX_DEPTH, SPARE_STEPS, TooDeep, TooMuch
from nightlatch.effects.own_secrets import LEDGER_VARIABLE
from nightlatch.effects.reporter import is_counted
from nightlatch.effects.rules import RULES, effect_of, plain_effect
from nightlatch.effects.scene import Scene
from nightlatch.effects.shell.walker import run_script
from nightlatch.effects.survey import Survey
from nightlatch.effects.text import without_marks
from nightlatch.model.calls import SHELL, Act, Call
from nightlatch.model.effects import Effect

__all__ = ["analyse", "built_in_rules"]


def analyse(call: Call, scene: Scene) -> tuple[Effect, ...]:
    """At least one effect, in the order they would happen. What goes wrong becomes an effect too."""
    if plain := plain_effect(call):
        return (plain,)
    effects: list[Effect] = []
    try:
        _follow(call, scene, effects)
    except (TooDeep, RecursionError):
        effects.append(effect_of("call.too-deep", f"is nested more than {MAX_DEPTH} levels deep"))
    except TooMuch:
        effects.append(
            effect_of("shell.too-complex", "expands to more commands or files than can be checked")
        )
    except Exception as error:  # a fault of ours must hold the call, not let it through
        effects.append(effect_of("analysis.failed", f"could not be analysed ({type(error).__name__})"))
    if len(effects) == 1:
        return (effects[0],)
    return tuple(_merged(effects)) or (effect_of("call.inert", "changes nothing"),)


def _merged(effects: list[Effect]) -> Iterator[Effect]:
    """Repeats stay only where a limit may count them."""
    seen: set[Effect] = set()
    for effect in effects:
        if is_counted(effect) or effect not in seen:
            seen.add(effect)
            yield effect


def built_in_rules() -> frozenset[str]:
    """The id of every rule that an effect can carry, apart from those of the policy's own programs."""
    return frozenset(RULES) | fallback.reader_rules()


def _follow(call: Call, scene: Scene, effects: list[Effect]) -> None:
    acts = call.acts
    if call.tool == SHELL:
        command = call.args.get("command")
        if not isinstance(command, str):
            effects.append(effect_of("call.malformed", "gives the shell no command text"))
            return
        acts = (Act("shell", command),)
    env: Mapping[str, str] = (
        call.env if call.env.get("HOME") else {**call.env, "HOME": os.path.expanduser("~")}
    )
    # A run's agent is not given the variable, but its guard has it.
    if ledger_url := env.get(LEDGER_VARIABLE) or os.environ.get(LEDGER_VARIABLE):
        scene = replace(scene, ledger_url=ledger_url.strip())
    zones = zones_in(scene.workspace, scene.state, env)
    steps = SPARE_STEPS + sum(len(act.target) for act in acts)
    survey = Survey(scene, zones, env, steps, dispatch.dispatch, run_script)
    survey.effects = effects
    cwd = os.path.join(scene.workspace, call.cwd) if call.cwd else scene.workspace
    for act in acts:
        _act(Invocation(survey, (), cwd, env, background=call.background), act)


def _act(run: Invocation, act: Act) -> None:
    path = run.env["HOME"] + act.target[1:] if act.target.startswith("~/") else act.target
    match act.verb:
        case "shell":
            _shell(run, act.target)
        case "read":
            run.read(path or ".")
        case "search":
            run.read_tree(path or ".", lambda name, is_folder: not name.startswith("."))
        case "write":
            run.write(path)
        case "delete":
            run.delete(path)
        case "fetch":
            run.note("web.fetch", f"fetches {act.target}", act.target)
        case "inert":
            pass
        case _:
            run.note("call.malformed", f"does something that has no name here: {act.verb}")


def _shell(run: Invocation, command: str) -> None:
    if len(command) > MAX_BYTES or len(command.encode(errors="replace")) > MAX_BYTES:
        run.note("call.too-large", "is a command of more than 1 MB; write the data to a file instead")
        return
    if "\0" in command:
        run.note("shell.unparsed", "holds a NUL character, which shells read in different ways")
    run_script(run, without_marks(command.replace("\0", "").removeprefix("\ufeff")), ("bash",))
