import json
import time
import tomllib
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from nightlatch.effects.analysis import analyse, built_in_rules
from nightlatch.effects.programs import catalogue
from nightlatch.effects.programs.readers import READERS
from nightlatch.effects.programs.schema import Program
from nightlatch.effects.scene import Scene
from nightlatch.model.calls import Call
from nightlatch.model.effects import Kind, Undo

ENTRIES = [
    item for path in sorted(catalogue.DATA.glob("*.toml")) for item in tomllib.loads(path.read_text()).items()
]
SCRIPTS = {"test": "jest", "build": "tsc", "deploy": "rsync -a src/ web:/srv"}


class Project:
    def __init__(self, top):
        self.top, self.root = top, top / "home/project"
        self.write(
            {"README.md": "", ".env": "KEY=1", "src/app.py": "", "k8s/app.yaml": "", "../Documents/a": ""}
        )
        self.scripts(SCRIPTS)

    def write(self, files):
        for name, text in files.items():
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / name).write_text(text)

    def scripts(self, scripts, folder=".", **more):
        self.write({f"{folder}/package.json": json.dumps({"scripts": scripts, **more})})

    def effects(self, command, **scene):
        env = {"HOME": str(self.top / "home"), "TMPDIR": str(self.top / "tmp"), "PATH": "/usr/bin:/bin"}
        call = Call("shell", {"command": command}, env=env)
        effects = analyse(call, Scene(str(self.root), str(self.top / "state"), time.time(), **scene))
        assert "analysis.failed" not in {effect.rule for effect in effects}, command
        return effects

    def level(self, command, **scene):
        return max(effect.level for effect in self.effects(command, **scene)).label


@pytest.fixture
def project(scratch):
    return Project(scratch)


@pytest.mark.parametrize("table", [table for _, table in ENTRIES], ids=[name for name, _ in ENTRIES])
def test_every_example_gets_its_level(project, table):
    examples = Program.model_validate(table).examples
    expected = {command: level for level, commands in examples.items() for command in commands}
    assert expected
    assert {command: project.level(command) for command in expected} == expected


def test_every_rule_in_the_examples_is_listed(project):
    commands = [it for _, table in ENTRIES for commands in table["examples"].values() for it in commands]
    assert {effect.rule for command in commands for effect in project.effects(command)} <= built_in_rules()


def test_each_program_has_one_entry():
    names = Counter(it for name, table in ENTRIES for it in (name, *table.get("aliases", "").split()))
    assert [name for name, count in names.items() if count > 1] == []
    assert READERS.keys() <= names.keys()


def test_odd_arguments_never_break_a_reader(project):
    odd = """run exec api compose cp query workspace test - -- -v -w -d -F -K -X -o -f -c -T --mount --next
    @ @- = : a:b a=@b '' $X -$X $X:$X http://[ file:// // .. --="""

    @given(st.lists(st.sampled_from(odd.split()), max_size=6))
    def check(args):
        for name in (*READERS, "rsync", "ssh", "npx", "aws", "uv"):
            assert project.effects(" ".join([name, *args]))

    check()


@pytest.mark.parametrize(
    ("command", "kind", "rule", "undo"),
    [
        ("gh pr list", Kind.FETCH, "gh.fetch", Undo.NOT_NEEDED),
        ("gh pr merge 1", Kind.SEND, "gh.send", Undo.IMPOSSIBLE),
        ("VIRTUAL_ENV=env pip3 install httpx", Kind.INSTALL, "pip.install", Undo.REINSTALL),
        ("podman volume rm a", Kind.DATA, "podman.data", Undo.IMPOSSIBLE),
    ],
)
def test_an_effect_names_the_program_and_action(project, command, kind, rule, undo):
    assert [(it.kind, it.rule, it.undo) for it in project.effects(command)] == [(kind, rule, undo)]


def test_more_words_than_a_reader_takes_are_held(project):
    assert project.level("curl " + "https://example.com " * 200) == "L0"
    assert project.level("curl " + "https://example.com " * 300) == "L3"


def test_only_reads_that_print_secrets_are_sensitive(project):
    assert any(effect.sensitive for effect in project.effects("kubectl get secret a -o yaml"))
    assert not any(effect.sensitive for effect in project.effects("kubectl get secrets"))


class TestPolicyEntries:
    ACME = Program.model_validate(
        {
            "aliases": ["acme-cli"],
            "options": "--site",
            "fetch": ["status", "* list"],
            "send": "status --reset",
            "dry_run": "--pretend",
            "files": "--out=<write>",
            "wraps": "shell <host> <command>",
        }
    )

    @pytest.mark.parametrize(
        ("command", "level"),
        [
            ("acme --site a status", "L0"),
            ("acme-cli users list", "L0"),
            ("acme status --reset", "L3"),
            ("acme --site status wipe", "L3"),
            ("acme --new status wipe", "L3"),
            ("acme wipe --pretend", "L0"),
            ("acme wipe --site --pretend", "L3"),
            ("acme status --out a.txt", "L1"),
            ("acme status --out ~/.bashrc", "L3"),
            ("acme shell web uptime", "L0"),
            ("acme shell web reboot", "L3"),
        ],
    )
    def test_a_new_program_is_judged_by_its_entry(self, project, command, level):
        assert project.level(command, programs={"acme": self.ACME}) == level

    @pytest.mark.parametrize(
        "command", ["terraform destroy", "pip3 install --user a", "redis-cli flushall", "git push"]
    )
    def test_a_built_in_program_cannot_be_replaced(self, project, command):
        programs = {command.split()[0]: Program(otherwise="read")}
        assert project.level(command, programs=programs) == "L3"

    @pytest.mark.parametrize(
        ("entry", "message"),
        [
            ({"reads": "a"}, "Extra inputs"),
            ({"read": ""}, "cannot be empty"),
            ({"read": "** a ** b"}, "only once"),
            ({"read": "a <write>"}, "cannot stand here"),
            ({"files": "<wirte>"}, "cannot stand here"),
            ({"wraps": "<host>"}, "needs a placeholder"),
            ({"options": "site"}, "must start with a dash"),
        ],
    )
    def test_a_mistake_is_named(self, entry, message):
        with pytest.raises(ValidationError, match=message):
            Program.model_validate(entry)


class TestPackageScripts:
    @pytest.mark.parametrize(
        "command",
        ["npm run deploy", "yarn deploy", "pnpm run deploy", "bun run deploy", "cd src && npm run -s deploy"],
    )
    def test_a_script_takes_the_level_of_what_it_runs(self, project, command):
        assert project.level(command) == "L3"
        project.scripts({"deploy": "tsc"})
        assert project.level(command) == "L1"

    @pytest.mark.parametrize(
        ("script", "command"),
        [
            ("pretest", "npm test"),
            ("postbuild", "yarn build"),
            ("postinstall", "npm ci"),
            ("prepare", "pnpm install"),
            ("postversion", "npm version patch"),
            ("prepublishOnly", "npm publish --dry-run"),
        ],
    )
    def test_scripts_that_run_by_themselves_count(self, project, script, command):
        project.scripts({**SCRIPTS, script: "git push"})
        assert project.level(command) == "L3"

    def test_ignored_scripts_do_not_count(self, project):
        project.scripts({"postinstall": "git push"})
        assert project.level("npm ci --ignore-scripts") == "L2"

    def test_arguments_reach_the_script(self, project):
        project.scripts({"tf": "terraform"})
        assert project.level("npm run tf -- plan") == "L1"
        assert project.level("npm run tf -- destroy") == "L3"

    def test_a_dry_run_flag_that_npm_keeps_is_no_dry_run(self, project):
        assert project.level("npm run deploy --dry-run") == "L3"
        assert project.level("npm run deploy -- --dry-run") == "L1"

    def test_a_script_that_calls_itself_ends(self, project):
        project.scripts({"a": "npm run a && git push"})
        assert project.level("npm run a") == "L3"

    def test_a_manifest_with_a_byte_order_mark_is_read(self, project):
        project.write(
            {"package.json": "\ufeff" + json.dumps({"scripts": SCRIPTS}, indent=1).replace("\n", "\r\n")}
        )
        assert project.level("npm run deploy") == "L3"

    def test_a_tool_of_the_project_runs(self, project):
        project.scripts({"gen": "house-tool"})
        assert project.level("npx house-tool") == "L3"
        project.write({"node_modules/.bin/house-tool": "#!/bin/sh\necho hello\n"})
        (project.root / "node_modules/.bin/house-tool").chmod(0o755)
        assert project.level("npx house-tool") == project.level("npm run gen") == "L1"

    @pytest.mark.parametrize(
        ("command", "level"),
        [
            ("npm run ship -w web", "L3"),
            ("npm run ship -w docs", "L1"),
            ("pnpm -r ship", "L3"),
            ("yarn workspace web ship", "L3"),
            ("yarn workspace docs run ship", "L1"),
            ("turbo run ship", "L3"),
            ("npm --prefix packages/web run ship", "L3"),
        ],
    )
    def test_a_monorepo_is_followed(self, project, command, level):
        project.scripts({}, workspaces=["packages/*"])
        project.scripts({"ship": "git push"}, "packages/web", name="web")
        project.scripts({"ship": "tsc"}, "packages/docs", name="docs")
        assert project.level(command) == level


@pytest.mark.parametrize(
    ("command", "level"),
    [
        ("docker run --rm -v $PWD:/app -w /app node:22 npm test", "L1"),
        ("docker run --rm -v $PWD:/app -w /app node:22 npm run deploy", "L3"),
        ("docker run -d -p 5432:5432 -e A=1 -v pg:/var/lib/postgresql postgres", "L1"),
        ("docker run --rm -v pg:/data alpine rm -rf /data/base", "L3"),
        ("docker run --rm -v ~/Documents:/d alpine true", "L3"),
        ("docker run --rm -v ~/Documents:/d:ro alpine ls /d", "L1"),
        ("docker run --mount type=bind,src=/etc,dst=/e alpine true", "L3"),
        ("docker run -v /var/run/docker.sock:/s:ro app", "L3"),
        ("docker run --privileged app", "L3"),
        ("docker run hashicorp/terraform:1 destroy", "L3"),
        ("docker run --entrypoint terraform app destroy", "L3"),
        ("docker exec -it db ls /", "L0"),
        ("docker exec app rm -rf uploads", "L3"),
        ("docker exec app rm -rf /data --verbose", "L3"),
        ("docker compose exec -T web pytest -q", "L1"),
        ("docker compose -f prod.yml exec web pytest", "L3"),
        ("docker compose run --rm web rails db:drop", "L3"),
        ("DOCKER_HOST=ssh://web docker compose up -d", "L3"),
    ],
)
def test_a_container_is_judged_by_its_command_and_mounts(project, command, level):
    assert project.level(command) == level


@pytest.mark.parametrize(
    ("command", "name", "text"),
    [
        ("pdm run job", "pyproject.toml", '[tool.pdm.scripts]\nlast = "STEP"\njob = {composite = ["last"]}'),
        ("pdm run job", "pyproject.toml", '[tool.pdm.scripts]\npre_job = "STEP"\njob = "true"'),
        ("hatch run ci:job", "pyproject.toml", '[tool.hatch.envs.ci.scripts]\njob = ["true", "STEP {args}"]'),
        ("poe git", "pyproject.toml", '[tool.poe.tasks]\ngit = "STEP"'),
        ("pipenv run job", "Pipfile", '\ufeff[scripts]\r\njob = "STEP"'),
        ("composer job", "composer.json", '{"scripts": {"job": ["@last"], "last": "STEP"}}'),
        ("deno task job", "deno.json", '{"tasks": {"job": "STEP"}}'),
        ("task job", "Taskfile.yml", "tasks:\n  job: {deps: [last]}\n  last: {cmds: [STEP, {task: job}]}"),
    ],
)
def test_a_named_task_takes_the_level_of_what_it_runs(project, command, name, text):
    for step, level in [("git push", "L3"), ("git status", "L1")]:
        project.write({name: text.replace("STEP", step)})
        assert project.level(command) == level
