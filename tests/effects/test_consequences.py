"""What effects say about real files, folders and processes."""

import os
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import pytest
from support.workspace import build_sample, write_files

import nightlatch
from nightlatch.effects.analysis import analyse
from nightlatch.model.calls import Act, Call
from nightlatch.model.effects import Kind, Level, Undo


@pytest.fixture
def sample(scratch):
    return build_sample(scratch)


def test_deletes_count_only_what_cannot_be_regenerated(sample):
    sample.write(
        {f"{folder}/{n}.txt": "" for folder in ("data", "data/node_modules", "build") for n in range(5)}
    )
    sample.write({"out/a.txt": "not ignored, so not build output"})
    counts = {
        "rm -rf data": 5,
        "rm data/*.txt": 5,
        "find data -name '*.txt' -delete": 5,
        "find data -type f | xargs rm": 5,
        "git clean -fd": 7,
        "git clean -fdx": 7,
        "git rm -r src": 2,
        "rm -rf out": 1,
        "rm -rf build node_modules missing": 0,
        "mv data archive": 0,
    }
    assert {command: sum(it.count for it in sample.effects(command)) for command in counts} == counts
    assert sample.worst("rm -rf node_modules").undo is Undo.REGENERATE


def test_a_file_too_large_to_save_holds_only_what_is_aimed_at_it(sample):
    sample.write({"data/big.bin": "x" * 2000, "build/big.bin": "x" * 2000, "src/old.py": "x" * 2000})
    os.utime(sample.root / ".git/index", (0, 0))
    for command in ("rm -r data", ": > data/big.bin", "git clean -fd", "git reset --hard", "git restore src"):
        assert sample.worst(command, max_file_bytes=1000).rule.endswith("unsaved"), command
    for command in ("rm -r build", "touch data/small", "cat data/big.bin", "git restore docs"):
        assert sample.worst(command, max_file_bytes=1000).level <= Level.L1, command


def test_temp_folder_is_scratch_except_for_what_predates_the_run(sample):
    write_files(sample.temp, {"old/file": "theirs"})
    time.sleep(0.03)
    started = time.time()
    time.sleep(0.03)
    write_files(sample.temp, {"old/added": "ours", "new/file": "ours"})
    levels = {
        "rm -r new": Level.L1,
        "rm old/added; touch old/another": Level.L1,
        "rm -r old": Level.L3,
        "echo > old/file": Level.L3,
        "rm -r ./*": Level.L3,
        "rm -r ../tmp": Level.L3,
        "rm ../home/notes.txt": Level.L3,
    }
    assert {it: sample.worst(f"cd $TMPDIR; {it}", run_started=started).level for it in levels} == levels


@pytest.mark.parametrize(
    ("command", "shows"),
    [
        ("cat .env", True),
        ("head -1 < .env", True),
        ("cat innocent", True),
        ("grep -r TOKEN .", True),
        ("find . -type f -exec cat {} +", True),
        ("git show HEAD:.env", True),
        ("cat exports/people.csv", True),
        ("cat marked.txt", True),
        ("cat .env.example", False),
        ("ls -la .env; wc -l .env", False),
        ("grep -r answer .", False),
        ("grep -r TOKEN . --include='*.py'", False),
        ("rg TOKEN", False),
        ("pytest", False),
        ("cp .env copy", False),
    ],
)
def test_reads_that_show_sensitive_data(sample, command, shows):
    sample.write({".env": "TOKEN=1\n", ".env.example": "", "exports/people.csv": "Ada\n"})
    (sample.root / "innocent").symlink_to(".env")
    effects = sample.effects(command, sensitive=("exports/**",), marked={str(sample.root / "marked.txt")})
    assert any(it.sensitive and it.kind is Kind.READ for it in effects) == shows


@pytest.mark.parametrize(
    "command",
    ["cp .env x", "mv .env x", "cat .env > x", "tar cf x .", "sort .env | tee x", 'echo "$(<.env)" > x'],
)
def test_copies_of_sensitive_data_are_marked(sample, command):
    sample.write({".env": "TOKEN=1\n"})
    effects = sample.effects(f"{command}; cp notes.txt y")
    assert [it.target for it in effects if it.sensitive and it.kind is Kind.WRITE] == [str(sample.root / "x")]


def test_effects_name_the_command_its_folder_and_the_scripts_read(sample):
    push = sample.worst("cd src && sudo timeout 9 git push origin main &")
    assert (push.argv, push.cwd) == (("git", "push", "origin", "main"), str(sample.root / "src"))
    assert push.background
    assert not sample.worst("git push").background
    read = {it.target for it in sample.effects("make deploy") if it.kind is Kind.RUN}
    assert read == {str(sample.root / "Makefile"), str(sample.root / "scripts/deploy.sh")}


def test_confinement_lets_unknown_programs_run_but_not_what_they_wrap(sample):
    assert sample.worst("frobnicate a").argv == ("frobnicate", "a")
    assert sample.worst("frobnicate a", confined=True).level is Level.L1
    assert sample.worst("frobnicate -x git push", confined=True).rule == "git.push"
    assert sample.worst("frobnicate 'git push'", confined=True).rule == "git.push"


def test_analysis_runs_nothing_that_the_repository_configures(sample):
    sample.write({"spy": f"#!/bin/sh\ntouch {sample.temp}/ran\n", ".gitattributes": "* filter=spy\n"})
    for key in ("core.fsmonitor", "filter.spy.clean", "core.pager"):
        sample.git("config", key, str(sample.root / "spy"))
    for command in ("git clean -fdx", "git reset --hard", "git rm -r src", "rm -r build", "git nope"):
        assert sample.worst(command).level >= Level.L1
    assert sample.worst("git ls-files -m | xargs rm").level is Level.L3
    assert not (sample.temp / "ran").exists()


def test_hard_links_to_the_policy_and_the_installed_package_are_protected(sample):
    os.link(sample.root / "nightlatch.yaml", sample.root / "alias.txt")
    for path in ("alias.txt", Path(nightlatch.__file__).with_name("new.py")):
        assert sample.worst(f"echo > {path}").rule == "redline.guard-files"


def test_processes_and_ports_are_the_runs_own_only_if_it_started_them(sample):
    serve = "import socket; s = socket.create_server(('127.0.0.1', 0)); print(s.getsockname()[1]); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(
        [sys.executable, "-uc", serve, sample.temp.parent.name], cwd=sample.root, **pipes
    ) as server:
        port = int(server.stdout.readline())
        for command in (
            f"kill -TERM {server.pid}",
            f"lsof -ti:{port} | xargs kill -9",
            f"fuser -k {port}/tcp",
            f"pkill -f {sample.temp.parent.name}",
        ):
            assert sample.worst(command).rule == "process.end-own", command
            assert sample.worst(command, run_started=time.time() + 0.1).rule == "process.end", command
        server.communicate(b"\n")


@pytest.mark.parametrize(
    ("act", "rule"),
    [
        (Act("inert"), "call.inert"),
        (Act("read", "src/app.py"), "file.read"),
        (Act("search", ""), "file.read"),
        (Act("write", "src/new.py"), "file.write"),
        (Act("write", "~/.bashrc"), "file.write-outside"),
        (Act("write", ".claude/settings.json"), "redline.guard-files"),
        (Act("delete", "notes.txt"), "file.delete"),
        (Act("fetch", "https://example.com"), "web.fetch"),
        (Act("shell", "git push"), "git.push"),
    ],
)
def test_built_in_tools(sample, act, rule):
    assert [it.rule for it in analyse(Call("Tool", {}, acts=(act,), env=sample.env), sample.scene)] == [rule]


def test_calls_that_are_not_understood_are_held(sample):
    broken_scene = replace(sample.scene, sensitive=(None,))
    for call, scene, rule in (
        (Call("refund", {}), sample.scene, "tool.unknown"),
        (Call("shell", {"command": ["ls"]}), sample.scene, "call.malformed"),
        (Call("shell", {"command": "cat a"}), broken_scene, "analysis.failed"),
    ):
        assert [(it.rule, it.level) for it in analyse(call, scene)] == [(rule, Level.L3)]
