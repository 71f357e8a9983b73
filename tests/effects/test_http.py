import subprocess
import sys
import time

import pytest

from nightlatch.effects.analysis import analyse
from nightlatch.effects.http import is_graphql_query
from nightlatch.effects.scene import Database, Scene
from nightlatch.model.calls import Call


@pytest.fixture
def worst(scratch):
    """Classifies a command's text. Nothing is run, and no request is made."""
    workspace = scratch / "home/project"
    workspace.mkdir()

    def classify(command, run_started=None, databases=()):
        scene = Scene(str(workspace), str(scratch / "state"), run_started or time.time(), databases=databases)
        call = Call("shell", {"command": command}, env={"HOME": str(scratch / "home"), "PATH": "/usr/bin"})
        effects = [it for it in analyse(call, scene) if it.rule.startswith(("http.", "curl.", "analysis."))]
        return max(effects, key=lambda effect: effect.level).rule

    return classify


@pytest.mark.parametrize(
    "command",
    [
        "curl -X GET https://example.com -d '{}'",
        "curl -sI $URL",
        "curl -sG --data-urlencode 'q=a b' https://example.com",
        """curl https://example.com/graphql --json '{"query": "query Q($a: Int) { mutation }"}'""",
        """curl https://example.com/logs/_search -d '{"size": 1}'""",
        "echo 'url = \"https://example.com\"' | curl -K -",
        "gh api repos/a/b/pulls --paginate --jq '.[] | .id'",
        "gh api -X GET search/issues -f q=bug",
        "gh api graphql -F n=1 -f query='query($n: Int!) { a(n: $n) { b } }'",
        'gh api graphql -f query="{ a(n: $N) { b } }"',
    ],
)
def test_reads(worst, command):
    assert worst(command) == "http.read"


@pytest.mark.parametrize(
    "command",
    [
        "curl -X $METHOD https://example.com",
        "curl -G -X DELETE https://example.com",
        "curl https://example.com -G --next https://example.com -d a=1",
        "curl -H 'X-HTTP-Method-Override: DELETE' https://example.com",
        "curl 'https://example.com/1?_method=DELETE'",
        """curl https://example.com/graphql -d '{"query": "mutation { a }"}'""",
        """curl https://example.com/graphql -d '[{"query": "{ a }"}, {"query": "mutation { a }"}]'""",
        """curl https://example.com/sql -d '{"query": "DROP TABLE a"}'""",
        'curl https://example.com/graphql -d "$BODY"',
        "printf 'request = DELETE\\r\\nurl = https://example.com\\r\\n' > c; curl -K c",
        "curl -d a=1 localhost:1",
        "gh api repos/a/b/issues -f title=x",
        "gh api repos/a/b/issues --input -",
        "gh api graphql -f query='mutation { a }'",
        'gh api graphql -f query="$Q"',
        "glab api projects/1 --method=DELETE",
    ],
)
def test_writes(worst, command):
    assert worst(command) == "http.write"


def test_options_from_a_file_that_cannot_be_read_round_up(worst):
    assert worst("curl -K $FILE https://example.com") == "curl.unknown"


@pytest.mark.parametrize(
    "host", ["169.254.169.254", "0xa9fea9fe", "[::ffff:169.254.169.254]", "a@Metadata.Google.Internal."]
)
def test_metadata_addresses_are_recognised_in_any_spelling(worst, host):
    assert worst(f"curl 'http://{host}/'") == "http.metadata"


def test_a_write_to_a_declared_service_follows_its_kind(worst):
    def services(kind):
        return (Database("search", "http://localhost:9200", kind),)

    assert worst("curl -XDELETE 127.0.0.1:9200/a", databases=services("disposable")) == "http.local"
    assert worst("curl -XDELETE 127.0.0.1:9201/a", databases=services("disposable")) == "http.write"
    assert worst("curl -XDELETE 127.0.0.1:9200/a", databases=services("production")) == "http.write"
    assert worst("curl -XDELETE localhost:9200 -x proxy:1", databases=services("disposable")) == "http.write"


def test_a_write_to_a_loopback_port_runs_only_if_the_run_opened_it(worst, scratch):
    listen = "import socket; s = socket.create_server(('127.0.0.1', 0)); print(s.getsockname()[1]); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    before = time.time() - 5
    with subprocess.Popen([sys.executable, "-uc", listen], cwd=scratch / "home/project", **pipes) as server:
        command = f"curl -d a=1 localhost:{int(server.stdout.readline())}"
        rules = worst(command, run_started=before), worst(command, run_started=before + 60)
        server.communicate(b"\n")
    assert rules == ("http.local", "http.write")


@pytest.mark.parametrize(
    ("document", "expected"),
    [
        ("{ a }", True),
        ('# mutation\nquery A($a: In = {b: 1}) { a(s: "} mutation {") } fragment F on T { b }', True),
        ("query A { a } mutation B { b }", False),
        ('{ a(s: """ " """) } mutation { b }', False),
        ("subscription { a }", False),
        ("{ a } \0", False),
        ("{ a", False),
        ("", False),
    ],
)
def test_graphql_documents(document, expected):
    assert is_graphql_query(document) is expected
