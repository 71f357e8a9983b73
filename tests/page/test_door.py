import signal
import subprocess
from urllib.parse import urlsplit

import psutil
from support.night import NIGHTLATCH
from support.page import Visitor


def length(night):
    return night.gate.ledger.chain.end().seq


def test_serve_prints_a_link_to_the_queue_and_keeps_its_secret_nowhere_else(night, push):
    command = [NIGHTLATCH, "serve", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as server:
        try:
            link = server.stdout.readline().strip()
            assert push in Visitor(link).go().text
            process, secret = psutil.Process(server.pid), link.partition("key=")[2]
            assert {c.laddr.ip for c in process.net_connections() if c.status == "LISTEN"} == {"127.0.0.1"}
            assert secret not in str((process.cmdline(), process.environ()))
            files = (path for path in night.top.rglob("*") if path.is_file())
            assert not [path for path in files if secret.encode() in path.read_bytes()]
        finally:
            server.send_signal(signal.SIGINT)
        complaints = server.stderr.read()
    assert server.returncode == 0
    assert secret not in complaints


def test_a_port_that_is_taken_is_named(night, keys):
    done = night.cli("serve", "--port", str(keys.port))
    assert (done.code, done.out) == (2, "")
    assert f"port {keys.port}" in done.err


def test_an_agent_may_neither_serve_the_page_nor_sign_in_without_the_link(night, keys, push):
    assert night.ask("nightlatch serve").verdict.decision == "deny"
    stranger = Visitor()
    paths = (
        "/",
        f"/requests/{push}",
        "/sign-in",
        "/sign-in?key=%C3%A9",
        "/docs",
        f"{keys.home}/",
        f"{keys.home}/ledger",
    )
    for path in paths:
        page = stranger.open(f"http://{keys.hosts[0]}{path}")
        assert (page.status, [form.button for form in page.forms]) == (403, ["Sign in"])
        assert not [text for text in ("git push", keys.home, keys.csrf, keys.sign_in) if text in page.html]
    assert not stranger.jar


def test_a_post_that_is_unsigned_or_cross_site_changes_nothing(night, keys, person, push):
    pages = (person.card(push), person.go("run", run="night"), person.go())
    forms = [form for page in pages for form in page.forms]
    assert {"Approve", "Reject", "Stop all", "Mark as reviewed"} <= {form.button for form in forms}
    before = length(night)
    for form in forms:
        without_token = [field for field in form.fields if field[0] != "csrf"]
        answers = (
            Visitor().open(form.action, form.fields),
            person.open(form.action, without_token),
            person.open(form.action, [*without_token, ("csrf", "wrong")]),
            person.open(form.action, form.fields, Origin=f"http://127.0.0.1:{keys.port + 1}"),
            person.open(form.action, form.fields, Origin="null"),
            person.open(form.action, form.fields, Sec_Fetch_Site="same-site"),
            person.open(form.action, form.fields, Host=f"rebound.test:{keys.port}"),
            person.open(form.action),
        )
        assert [page.status for page in answers] == [403] * 6 + [421, 405], form.button
    assert (length(night), night.queue(), night.pushed()) == (before, [push], ["Start"])


def test_the_cookie_is_good_only_below_a_path_that_it_does_not_give_away(keys, person, push):
    (cookie,) = person.jar
    assert cookie.path == urlsplit(person.home).path != "/"
    assert cookie.has_nonstandard_attr("HttpOnly")
    assert cookie.get_nonstandard_attr("SameSite") == "strict"
    for path in ("/", f"/requests/{push}"):
        page = Visitor().open(f"http://{keys.hosts[0]}{path}", Cookie=f"{cookie.name}={cookie.value}")
        assert page.status == 403
        assert keys.home not in page.html + page.url


def test_a_link_to_a_card_opens_it_after_signing_in_and_approves_nothing(night, keys, push):
    asking = Visitor().open(f"http://{keys.hosts[0]}/requests/{push}")
    assert "That link is wrong" in asking.press("Sign in", link="nonsense").text
    assert "Add calc" in asking.press("Sign in", link=keys.link).text
    assert (night.queue(), night.pushed()) == ([push], ["Start"])


def test_no_link_leads_off_the_page(keys, person):
    elsewhere = f"//127.0.0.1:{keys.port}/elsewhere"
    assert (
        person.open(f"http://{keys.hosts[0]}/sign-in?to={elsewhere}", {"link": keys.link}).url == person.home
    )
    assert (
        person.open(f"{person.home}language?tag=en&back={elsewhere}", {"csrf": keys.csrf}).url == person.home
    )


def test_every_answer_forbids_framing_and_inline_code(person):
    for page in (person.go(), person.go("nowhere"), Visitor().open(person.home)):
        policy = page.headers["Content-Security-Policy"]
        assert "default-src 'none'" in policy
        assert "frame-ancestors 'none'" in policy
        assert "unsafe" not in policy


def test_bad_input_is_explained(night, person, push):
    for page, status, words in (
        (person.card("nothing"), 400, "There is no request nothing"),
        (person.go("run", run="nothing"), 400, "There is no run nothing"),
        (person.go("run"), 400, "incomplete"),
        (person.go("ledger", before=10**30), 400, "incomplete"),
        (person.go("events/nothing"), 404, "no such page"),
        (person.go("attempts/nothing"), 404, "no such page"),
        (person.card(push).press("Reject", reason="x" * 2**20), 413, "1 MB"),
    ):
        assert (page.status, words in page.text) == (status, True), page.text
    assert night.queue() == [push]
