"""Follows Docker and Podman into the container, and out again through its mounts."""

import os
import re
from dataclasses import replace
from typing import NamedTuple

from nightlatch.effects.inspection import UNKNOWN, Command, Inspector
from nightlatch.effects.programs import catalogue
from nightlatch.effects.programs.actions import perform
from nightlatch.effects.programs.arguments import Arguments, Syntax, parse, words
from nightlatch.effects.programs.compose import service_command
from nightlatch.effects.programs.files import rewrite
from nightlatch.effects.programs.matching import judge
from nightlatch.model.places import is_within

_START = Syntax(
    options=words(
        "-a -c -e -h -l -m -p -u -v -w --add-host --attach --cap-add --cap-drop --cidfile --cpus "
        "--cpu-shares --device --dns --entrypoint --env --env-file --expose --gpus --group-add --health-cmd "
        "--health-interval --health-retries --health-timeout --hostname --index --ip --ipc --label --link "
        "--log-driver --log-opt --memory --memory-swap --mount --name --net --network --network-alias --pid "
        "--pids-limit --platform --publish --pull --restart --runtime --security-opt --shm-size "
        "--stop-signal --stop-timeout --sysctl --tmpfs --ulimit --user --userns --volume --volumes-from "
        "--workdir"
    )
)
_MAX_OPTIONS = 256
_ESCAPES = ("--privileged", "--device", "--pid", "--cap-add")
_CHECK_SCRIPT = re.compile(r"(?:test|lint|build|check|type-?check|format)\b")
_LOCAL_CONTEXTS = ("", "default", "desktop-linux", "colima", "orbstack", "rootless")


class Mount(NamedTuple):
    source: str
    target: str
    writable: bool

    @property
    def is_volume(self) -> bool:
        return not self.source.startswith(("/", ".", UNKNOWN))


def inspect_docker(command: Command, entry: catalogue.Entry, inspector: Inspector) -> None:
    given = parse(command.args, entry.syntax, max_operands=1)
    if daemon := _other_daemon(command, given):
        command = replace(command, remote=daemon)
    verb = given.operands[0] if given.operands else ""
    rest = command.args[given.positions[0] + 1 :] if verb else ()
    if verb == "container" and rest:
        verb, rest = rest[0], rest[1:]
    if verb == "compose":
        compose = replace(command, program="docker-compose", args=rest)
        inspect_docker(compose, catalogue.built_in("docker-compose"), inspector)
        return
    start = parse(rest, _START, max_operands=1) if verb in ("run", "exec") else None
    if start is None or not start.operands or start.has("--help"):
        if "run" in judge(command, entry, inspector) and command.remote:
            perform("send", command, inspector, given.operands)
        return
    argv = [*filter(None, [start.last("--entrypoint")]), *rest[start.positions[0] + 1 :]]
    if len(start.options) > _MAX_OPTIONS:
        perform("unknown", command, inspector)
        return
    if start.has(*_ESCAPES):
        perform("system", command, inspector, [verb])
    shared = command.remote or any("prod" in word for word in command.args[: len(command.args) - len(argv)])
    if verb == "run" and not command.program.endswith("compose"):
        _run(command, start, argv, inspector)
    else:
        _mount(command, start, inspector)
        if verb == "run" and not start.has("--entrypoint"):
            argv = service_command(start.operands[0], argv, given, inspector)
        _enter(command, start.operands[0], argv, inspector, shared=bool(shared))


def _other_daemon(command: Command, given: Arguments) -> str:
    host = given.last("-H", "--host", "--url") or command.env.get("DOCKER_HOST", "")
    context = given.last("-c", "--context", "--connection") or command.env.get("DOCKER_CONTEXT", "")
    if host and not host.startswith("unix://"):
        return host
    return "" if context in _LOCAL_CONTEXTS else context


def _enter(command: Command, container: str, argv: list[str], inspector: Inspector, *, shared: bool) -> None:
    """A container that outlives the command. Only the project's build and test tools count as local there."""
    if not shared and (not argv or _is_development_tool(argv)):
        perform("run", command, inspector)
        inspector.command(argv)
    elif argv:
        inspector.command(argv, remote=f"container {container}")
    else:
        perform("send", command, inspector, target=container)


def _is_development_tool(argv: list[str]) -> bool:
    if argv[:2] == ["uv", "run"] and argv[2:]:
        argv = argv[2:]
    if argv[0].startswith("python") and argv[1:2] == ["-m"] and len(argv) > 2:
        argv = argv[2:]
    if argv[0].startswith("python") and argv[1:2] == ["manage.py"]:
        return True
    if argv[0] in ("npm", "yarn", "pnpm", "bun"):
        return any(map(_CHECK_SCRIPT.match, argv[1:3]))
    if argv[0] == "npx" and argv[1:]:
        argv = argv[1:]
    name = catalogue.built_in_name(os.path.basename(argv[0]))
    return name is not None and catalogue.built_in(name).otherwise == "run"


def _run(command: Command, start: Arguments, argv: list[str], inspector: Inspector) -> None:
    """A new container, whose files matter only where they are mounted."""
    perform("send" if command.remote else "run", command, inspector, ["run"])
    mounts = _mount(command, start, inspector)
    image = re.split(r"[:@]", start.operands[0].rpartition("/")[2])[0]
    is_program = catalogue.built_in_name(image) is not None
    if argv and (argv[0].startswith("-") or (is_program and not catalogue.built_in_name(argv[0]))):
        argv = [image, *argv] if is_program and argv[0] not in ("sh", "bash") else argv
    if not argv or argv[0].startswith("-"):
        return
    if command.remote or start.has("--volumes-from") or any(it.is_volume and it.writable for it in mounts):
        inspector.command(argv, remote=f"container {image}")
    else:
        folder = _on_host(start.last("-w", "--workdir"), mounts)
        inspector.command([_on_host(word, mounts) for word in argv], cwd=folder)


def _mount(command: Command, start: Arguments, inspector: Inspector) -> list[Mount]:
    mounts = []
    for spec in start.values("-v", "--volume"):
        source, _, rest = spec.partition(":")
        target, _, modes = rest.partition(":")
        if target:
            mounts.append(Mount(source, target, "ro" not in modes.split(",")))
    for spec in start.values("--mount"):
        keys = dict(part.partition("=")[::2] for part in spec.split(","))
        target = keys.get("target") or keys.get("dst") or keys.get("destination", "")
        if source := keys.get("source") or keys.get("src", ""):
            mounts.append(
                Mount(source, target, keys.get("readonly", keys.get("ro")) not in ("", "true", "1"))
            )
    for mount in mounts:
        if mount.source.endswith(".sock") or UNKNOWN in mount.source:
            perform("system", command, inspector, ["run"])
        elif not mount.is_volume:
            inspector.read(mount.source)
            if mount.writable:
                rewrite(mount.source, inspector)
    return mounts


def _on_host(word: str, mounts: list[Mount]) -> str:
    for mount in mounts:
        if mount.target and not mount.is_volume and is_within(word, mount.target):
            return mount.source + word[len(mount.target.rstrip("/")) :]
    return word
