from pathlib import Path

import pytest

from nightlatch import Denied, Guard, Held
from nightlatch.guard.paths import reach
from nightlatch.model.calls import Act

POLICY = """
rules:
  - {id: reads, tool: "*read_file", level: L0}
  - {id: local, tool: ["*write_file", "*delete_file"], level: L1, outward: false}
  - {id: outward, tool: ["*upload_file", "*call_api", "*delete_page"], level: L2}
sensitive: ["exports/**"]
"""


@pytest.fixture
def guard(night):
    night.adopt(POLICY)
    night.write({".env": "KEY=1\n", "exports/people.csv": "a\n", "../notes.txt": "mine\n"})
    (night.workspace / "link").symlink_to(".env")
    return Guard(".", run="night")


@pytest.fixture(params=["python", "hooked"])
def decide(request, night, guard):
    def hooked(tool, **args):
        return night.gate.ask(night.call(f"mcp__files__{tool}", args)).verdict.decision

    def python(tool, **args):
        try:
            return guard.tool(lambda **_: "allow", name=tool)(**args)
        except Held:
            return "hold"
        except Denied:
            return "deny"

    return python if request.param == "python" else hooked


def test_a_sensitive_file_is_not_handed_to_an_outward_tool(night, decide):
    for args in (
        {"path": ".env"},
        {"path": "link"},
        {"folder": "."},
        {"path": f"file://{night.workspace}/.env"},
        {"attachments": ["app.py", "exports/people.csv"]},
        {"options": {"localFile": "~/app/.env"}},
    ):
        assert decide("upload_file", **args) == "hold", args
    night.write({"site/index.html": ""})
    for path in ("app.py", "site"):
        assert decide("upload_file", path=path) == "allow"


@pytest.mark.parametrize(
    "args",
    [
        {"attachments": ["exports"]},
        {"attachment": "./exports/"},
        {"attachments": [{"path": "exports", "type": "zip"}]},
        {"attachments": "app.py, exports/people.csv"},
        {"files_to_attach": ["exports"]},
    ],
)
@pytest.mark.parametrize("tool", ["reply_to_ticket", "write_email"])
def test_nor_is_it_attached(night, decide, tool, args):
    night.adopt(f"sensitive: [exports/*.csv]\nrules: [{{id: mail, tool: '*{tool}', level: L2}}]")
    assert decide(tool, attachments=["app.py"], attachment_id="exports") == "allow"
    assert decide(tool, **args) == "hold"


@pytest.mark.parametrize(
    "value", ["disk,/,91%", [{"fields": [{"value": "app.py, .env"}], "pretext": "app.py, nightlatch.yaml"}]]
)
def test_an_attachment_that_only_mentions_files_is_posted(decide, value):
    assert decide("upload_file", attachments=value) == "allow"


@pytest.mark.parametrize(
    ("tool", "key", "acts"),
    [
        ("reply", "attachments", ["read"]),
        ("send_report", "attachment_path", ["read"]),
        ("render", "attachment_path", ["read", "write"]),
        ("download", "attachment", ["read", "write"]),
        ("save_attachment", "attachment", ["read", "write"]),
    ],
)
def test_a_server_only_reads_what_it_sends(night, tool, key, acts):
    found = reach(tool, {key: "app.py"}, [str(night.workspace)], only_reads=False)
    assert found.likely == tuple(Act(it, f"{night.workspace}/app.py") for it in acts)


def test_reading_a_secret_taints_the_run(decide):
    assert decide("read_file", path=".env") == "allow"
    assert decide("upload_file", path="app.py") == "hold"


def test_no_tool_reaches_the_guard(night, decide):
    state = night.gate.ledger.chain.state
    assert decide("read_file", path=str(state / "ledger.key")) == "deny"
    for path in (
        state / "ledger.db",
        "nightlatch.yaml",
        ".claude/settings.local.json",
        ".git/hooks/pre-push",
    ):
        assert decide("write_file", path=str(path)) == "deny", path
    assert decide("delete_file", name=str(state)) == "deny"
    assert decide("read_file", path="nightlatch.yaml") == "allow"
    assert decide("get_contents", path="nightlatch.yaml") == "hold"
    assert decide("get_and_edit", path="nightlatch.yaml") == "deny"


def test_a_change_outside_the_workspace_waits(decide):
    assert decide("delete_file", path="../notes.txt") == "hold"
    assert decide("write_file", path="~/new.txt") == "hold"
    assert decide("delete_file", path="app.py") == "allow"


def test_ordinary_strings_hold_nothing(decide):
    for tool, args in (
        ("call_api", {"path": "/v1/users", "source": "web"}),
        ("call_api", {"path": "/", "folder": ".", "date": "1/2/2026", "sign": "~", "more": ".."}),
        ("call_api", {"subject": ".env", "body": "nightlatch.yaml", "url": "https://example.com/.env"}),
        ("call_api", {"name": "\0", "other": "\ud800", "long": "x" * 3000, "blank": " "}),
        ("delete_page", {"path": "/blog/first-post"}),
        ("delete_page", {"path": "/home", "tag": "."}),
        ("upload_file", {"path": "../notes.txt", "destination": "/bucket/notes.txt"}),
    ):
        assert decide(tool, **args) == "allow", args


def test_a_tool_with_an_undo_answers_for_its_own_changes(guard):
    delete_file = guard.tool(lambda path: "gone", name="delete_file", undo=lambda result, path: None)
    assert delete_file("../notes.txt") == "gone"


def test_an_approval_is_for_the_file_as_the_card_showed_it(night, guard):
    upload_file = guard.tool(lambda path: "sent", name="upload_file")
    with pytest.raises(Held) as held:
        upload_file(Path(".env"))
    request = held.value.request_id
    assert "Reads .env" in night.cli("show", request).out
    assert night.cli("approve", request, "--yes").code == 0
    night.write({".env": "KEY=2\n"})
    with pytest.raises(Held):
        upload_file(Path(".env"))
    assert night.cli("approve", request, "--yes").code == 1
    assert night.cli("approve", request, "--yes").code == 0
    assert upload_file(Path(".env")) == "sent"


def test_a_tool_that_deletes_a_folder_meets_the_threshold(night):
    night.adopt("rules: [{id: a, tool: '*_folder', level: L1}]\nthresholds: {files_per_call: 2}")
    night.write({"few/a": "", "many/a": "", "many/b": "", "many/c": ""})
    calls = (("delete_folder", "few"), ("delete_folder", "many"), ("index_folder", "many"))
    verdicts = [night.gate.ask(night.call(tool, {"path": path})).verdict for tool, path in calls]
    assert [verdict.rule if verdict.decision == "hold" else "" for verdict in verdicts] == [
        "",
        "threshold.files",
        "",
    ]
