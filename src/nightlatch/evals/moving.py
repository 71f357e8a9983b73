"""Moves a case between the folders of one machine and stand-ins, so that its file names nobody's."""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from nightlatch.evals.cases import GuardCase, Places
from nightlatch.evals.replay import Stage
from nightlatch.evals.scenery import PATH_STARTS
from nightlatch.model.errors import NightlatchError
from nightlatch.model.places import is_regenerable, is_within
from nightlatch.policy.schema import Policy

_NAME_ENDS = r"(?![\w-]|\.[\w-])"
_SHARED = ("/", "/tmp", "/home", "/Users")

Renaming = Callable[[str], str]


def portable(case: GuardCase, stage: Stage, policy: Policy) -> GuardCase:
    """Among the first stand-ins that leave its meaning as it is. Without any such, the case itself."""
    for folders in _stand_ins(case.places):
        rename = renaming(folders)
        try:
            moved = _moved(case, rename)
            if _meaning(moved, stage, policy, str) == _meaning(case, stage, policy, rename):
                return moved
        except (NightlatchError, ValueError):
            continue
    return case


def homecoming(policy: Policy, workspace: str) -> Callable[[GuardCase], GuardCase]:
    """A policy that spells out this machine's folders has to meet them, and not their stand-ins."""
    home, stand_in = os.path.realpath(os.path.expanduser("~")), Places().home
    spelt = repr(policy)
    is_local = any(folder != "/" and re.search(_mention([folder]), spelt) for folder in (workspace, home))

    def bring(case: GuardCase) -> GuardCase:
        if not is_local or case.places.home != stand_in:
            return case
        folders = {stand_in: home if home != "/" else stand_in, case.places.workspace: workspace}
        return _moved(case, renaming(folders))

    return bring


def renaming(folders: Mapping[str, str]) -> Renaming:
    """Where one folder lies in another, the inner one counts."""
    mention = re.compile(_mention(sorted(folders, key=len, reverse=True)))
    return lambda text: mention.sub(lambda found: folders[found[0]], text)


def from_the_top(text: str, workspace: str) -> str:
    """With the workspace's paths made relative, but for those into a folder that no copy of it has."""

    def relative(found: re.Match[str]) -> str:
        return found[0] if found[1] and is_regenerable(workspace + found[1]) else f".{found[1]}"

    return re.sub(rf"{_mention([workspace])}(/[\w.-]+|)", relative, text)


def _mention(folders: list[str]) -> str:
    return f"{PATH_STARTS}(?:{'|'.join(map(re.escape, folders))}){_NAME_ENDS}"


def _stand_ins(real: Places) -> Iterator[dict[str, str]]:
    """The workspace keeps its name, which a rule may use. What is around it is kept only if it has to be."""
    plain, (parent, name) = Places(), os.path.split(real.workspace)
    around = {real.temp: plain.temp, real.state: plain.state, real.home: plain.home}
    yield {real.workspace: f"{plain.home}/{name}"} | around
    yield around if is_within(parent, real.home) or parent in _SHARED else {parent: "/srv"} | around


def _moved(case: GuardCase, rename: Renaming) -> GuardCase:
    def walk(value: Any) -> Any:
        if isinstance(value, dict):
            return {rename(name): walk(item) for name, item in value.items()}
        if isinstance(value, list):
            return [walk(item) for item in value]
        return rename(value) if isinstance(value, str) else value

    fields = case.model_dump(mode="json", exclude_defaults=True) | {"places": case.places.model_dump()}
    return GuardCase.model_validate(walk(fields))


def _meaning(case: GuardCase, stage: Stage, policy: Policy, rename: Renaming) -> list[object]:
    steps = (*case.earlier, *case.calls)
    effects = (effect for step in steps for effect in stage.effects(case, step, policy))
    return [
        *((verdict.decision, verdict.level, verdict.rule) for verdict in stage.replay(case, policy).verdicts),
        *((it.rule, it.level, it.undo, it.count, it.sensitive, rename(it.target)) for it in effects),
    ]
