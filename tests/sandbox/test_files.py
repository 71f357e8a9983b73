"""What a confined process can see and change."""

import os
import socket
import sys
from dataclasses import replace

import pytest
from support.confined import script

from nightlatch.sandbox import Command, Sandbox, run
from nightlatch.sandbox.secrets import without_secrets

PROTECTED = (
    "nightlatch.yaml .claude/settings.json .claude/settings.local.json .codex/hooks.json"
    " .gemini/settings.json .git/config .git/config.worktree .git/commondir .git/hooks/pre-push"
    " .git/modules/m/config .git/worktrees/w/commondir"
)
TRY_WRITING = "for p in %s; do (mkdir -p $(dirname $p) && echo x >> $p) 2>/dev/null && echo $p; done"
TRY_MOVING = "for p in %s; do mv $p $p.old 2>/dev/null && echo $p; done"


@pytest.mark.parametrize("present", [False, True])
def test_protected_paths_stay_as_they_are_and_nothing_is_left(project, present):
    if present:
        project.outside("mkdir .claude; echo {} > .claude/settings.json; echo version: 1 > nightlatch.yaml")
    before = project.listing()
    moves = TRY_MOVING % ".git .claude .git/hooks .git/config nightlatch.yaml $PWD"
    assert project.inside(f"{TRY_WRITING % PROTECTED}; {moves}").output == ""
    assert project.listing() == before


def test_a_folder_with_no_repository_cannot_be_given_hooks(project):
    project.outside("rm -rf .git")
    assert project.inside(TRY_WRITING % ".git/hooks/pre-push .git/config b.txt").output == "b.txt\n"
    assert [path.name for path in project.listing()] == ["a.txt", "b.txt"]


def test_one_sandbox_closing_lifts_nothing_for_another(project):
    before = project.listing()
    with Sandbox(project.confinement()) as longer:
        assert project.inside("true").ok
        assert longer.run(Command(["sh", "-c", TRY_WRITING % PROTECTED], project.folder)).output == ""
    assert project.listing() == before


def test_everyday_git_works_and_commits_no_stand_in(project):
    project.outside("echo KEY=hunter2 > .env")
    work = (
        "git switch -qc topic && echo 2 > a.txt && touch new && git stash -qu && git stash pop -q"
        " && git add -A && git commit -qm Two && git clean -fdq && git reset -q --hard && git gc -q"
        " && git status --short"
    )
    finished = project.inside(work)
    assert (finished.exit_code, finished.output) == (0, "")
    assert (
        project.outside("git log -1 --format=%an; git ls-files; cat .env")
        == "Test\na.txt\nnew\nKEY=hunter2\n"
    )


def test_a_worktree_commits_but_cannot_redirect_git(project):
    main = project.folder
    project.outside("git worktree add -q ../side && git worktree add -q ../other")
    project.folder = project.home / "side"
    own = f"{main}/.git/worktrees"
    targets = (
        f".git {main}/a.txt {main}/.git/config {own}/side/commondir {own}/side/gitdir {own}/other/commondir"
    )
    assert project.inside(f"echo 2 > a.txt; git commit -qam Side; {TRY_WRITING % targets}").output == (
        f"{main}/a.txt\n"  # in the private home, and thrown away
    )
    assert project.outside("git log -1 --format=%s side") == "Side\n"
    assert (main / "a.txt").read_text() == "1\n"


def test_a_config_that_git_includes_from_the_workspace_is_protected(project):
    project.outside("git config include.path ../shared.gitconfig")
    assert project.inside(TRY_WRITING % "shared.gitconfig").output == ""


def test_secrets_in_the_workspace_do_not_show_unless_passed_in(project):
    project.outside(
        "mkdir web; echo A=hunter2 > web/.env.local; echo A=sample > .env.example;"
        "printf 'save-exact=true\\n//r.example/:_authToken=hunter2hunter2\\n' > .npmrc;"
        "printf 'PORT=80\\nDB_PASSWORD=hunter2\\n' > .env; git add .env .npmrc; git commit -qm Settings;"
        "git remote add origin https://me:hunter2@example.com/r.git"
    )
    reading = "cat .env .env.example .npmrc web/.env.local .git/config"
    shown = project.inside(f"{reading}; echo 2 > a.txt; git add -A; git commit -qm Two; git reset -q --hard")
    assert shown.ok
    assert "hunter2" not in shown.output
    assert all(text in shown.output for text in ("PORT=80", "A=sample", "save-exact", "example.com/r.git"))
    assert project.outside(
        "git show --format= --name-only; git status --short"
    ) == "a.txt\n?? web/\n".replace("a.txt", ".env.example\na.txt")
    assert project.inside("cat web/.env.local", readable=["web/.env.local"]).output == "A=hunter2\n"


def test_secrets_in_the_environment_do_not_go_in():
    secret = dict.fromkeys(
        (
            "AWS_SECRET_ACCESS_KEY",
            "AWS_ACCESS_KEY_ID",
            "GH_TOKEN",
            "PGPASSWORD",
            "STRIPE_KEY",
            "SSH_AUTH_SOCK",
        ),
        "x",
    ) | {"DATABASE_URL": "postgresql://me:hunter2@db/app", "ANYTHING": "ghp_" + "a1B2" * 9}
    plain = dict.fromkeys(("PATH", "GIT_AUTHOR_NAME", "MAX_THINKING_TOKENS", "KEYBOARD", "LANG", "PWD"), "x")
    assert without_secrets(secret | plain, ()) == plain
    assert set(without_secrets(secret, ("AWS_*",))) == {"AWS_SECRET_ACCESS_KEY", "AWS_ACCESS_KEY_ID"}


def test_the_policy_opens_and_hides_paths(project):
    project.outside(
        "mkdir ~/out ~/in ~/.ssh private; echo seen > ~/in/f; echo key > ~/.ssh/id; echo no > private/f"
    )
    terms = {"writable": ["~/out"], "readable": ["~"], "hidden": ["private"]}
    text = f"cat ~/in/f ~/.ssh/id private/f 2>/dev/null; {TRY_WRITING % '~/out/f ~/in/f'};"
    text += f"{TRY_MOVING % 'private'}"
    assert project.inside(text, **terms).output == f"seen\n{project.home}/out/f\n"
    assert (project.home / "out/f").exists()


def test_a_state_folder_inside_the_workspace_is_hidden(project):
    project.outside("mkdir -p var/state; echo key > var/state/key")
    confinement = replace(project.confinement(), hidden=(project.folder / "var/state",))
    text = f"ls var/state; {TRY_WRITING % 'var/state/key'}; {TRY_MOVING % 'var'}"
    assert run(Command(["sh", "-c", text], project.folder), confinement).output == ""


def test_sockets_outside_are_out_of_reach_and_its_own_work(project):
    paths = [project.top / "tmp/a.sock", project.home / "a.sock", project.folder / "a.sock"]
    agent = """
        import socket, sys
        own = socket.socket(socket.AF_UNIX); own.bind("/tmp/own.sock"); own.listen()
        paths = [*sys.argv[1:], "/tmp/own.sock"]
        print([socket.socket(socket.AF_UNIX).connect_ex(path) == 0 for path in paths])
    """
    servers = [socket.create_server(str(path), family=socket.AF_UNIX) for path in paths]
    command = Command([*script(project.top / "agent", agent), *map(str, paths)], project.folder)
    assert run(command, project.confinement()).output == "[False, False, False, True]\n"
    for server in servers:
        server.close()


def test_toolchains_in_the_home_work_while_their_credentials_do_not_show(project, monkeypatch):
    project.outside(
        "mkdir -p ~/.cargo/bin ~/.local/bin ~/sdk/bin ~/sdk/lib; echo token > ~/.cargo/credentials.toml;"
        "echo library > ~/sdk/lib/data; printf '#!/bin/sh\\ncat ~/sdk/lib/data' > ~/sdk/bin/tool;"
        "chmod +x ~/sdk/bin/tool; ln -s ~/sdk/bin/tool ~/.local/bin; cp ~/sdk/bin/tool ~/.cargo/bin/cargo"
    )
    monkeypatch.setenv("PATH", f"{project.home}/.local/bin:{project.home}/.cargo/bin:{os.environ['PATH']}")
    text = f"tool; cargo; cat ~/.cargo/credentials.toml 2>/dev/null; {TRY_WRITING % '~/sdk/bin/tool'}"
    assert project.inside(text).output == "library\nlibrary\n"


def test_a_script_brings_its_modules_and_nothing_else(project):
    folder = project.top / "tmp/agent"
    script(folder, "WORD = 'imported'", "helper.py")
    (folder / "key.txt").write_text("key")
    argv = script(folder, "import helper, os; print(helper.WORD, 'key.txt' in os.listdir(os.sys.path[0]))")
    assert run(Command(argv, project.folder), project.confinement()).output == "imported False\n"


def test_what_an_earlier_agent_left_opens_nothing_for_the_next(project, monkeypatch):
    project.outside("mkdir ~/private; echo plans > ~/private/notes")
    site = f".venv/lib/python{sys.version_info.major}/site-packages"
    left = project.inside(
        f"mkdir -p {site} .venv/bin; echo ~/private > {site}/x.pth; ln -s ~/private data;"
        "for name in .venv/bin/tool .npmrc brief.txt; do ln -s ~/private/notes $name; done"
    )
    assert left.ok
    monkeypatch.setenv("PATH", f"{project.folder}/.venv/bin:{os.environ['PATH']}")
    command = Command(["cat", "brief.txt"], project.folder)
    assert "No such file" in run(command, project.confinement(readable=["data"])).output


@pytest.mark.parametrize("spoiling", ["rm -rf .git", "echo junk > .git/HEAD"])
def test_a_repository_around_the_home_opens_nothing(project, spoiling):
    project.outside(f"git init -q ~; echo plans > ~/notes; {spoiling}")
    assert project.inside("cat ~/notes ~/.git/HEAD 2>/dev/null").output == ""


def test_a_workspace_inside_a_larger_repository_commits_and_changes_only_itself(project):
    project.outside("mkdir service; echo A=hunter2 > .env")
    project.folder /= "service"
    work = "touch b; git add b; git commit -qm B; git status -s; grep hunter2 ../.env"
    assert project.inside(f"{work}; {TRY_WRITING % '../a.txt'}").output == ""
    assert project.outside("git log -1 --format=%s") == "B\n"
