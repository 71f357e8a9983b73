"""A whole morning in a real browser."""

import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest
from playwright.sync_api import expect, sync_playwright
from support.page import running
from support.programs import TOOLS, missing, need
from support.tasks import wait_until

from nightlatch.server.page.keys import LOOPBACK
from nightlatch.server.page.team.address import Address
from nightlatch.server.page.team.entrance import TeamEntrance
from nightlatch.server.serving import listen

AXE = TOOLS / "axe/node_modules/axe-core/axe.min.js"
HOSTILE = "</pre><img src=x onerror=alert(1)><script>alert(2)</script>{{7*7}}\u202egnp.\u200b\x1b[2J"
SPELT_OUT = r"</pre><img src=x onerror=alert(1)><script>alert(2)</script>{{7*7}}\u202egnp.\u200b\x1b[2J"

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=need("chromium"))


@pytest.fixture
def open_page(browser, keys):
    contexts, mishaps = [], []

    def sign_in(width=1280, **options):
        contexts.append(browser.new_context(viewport={"width": width, "height": 800}, **options))
        page = contexts[-1].new_page()
        page.on("pageerror", lambda error: mishaps.append(error))
        page.on("console", lambda line: "Content Security Policy" in line.text and mishaps.append(line.text))
        page.goto(keys.link)
        return page

    yield sign_in
    for context in contexts:
        context.close()
    assert mishaps == []


def press(page, name):
    with page.expect_navigation():
        page.get_by_role("button", name=name, exact=True).last.click()


def inspect(page):
    """Accessible, no wider than the screen, and with no agent's text obeyed or hidden."""
    if not AXE.exists():
        missing("axe-core is not installed; .ci/run installs it")
    page.evaluate(AXE.read_text())
    violations = page.evaluate("axe.run({resultTypes: ['violations']})")["violations"]
    assert [(found["id"], found["nodes"][0]["html"]) for found in violations] == []
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert page.locator("main img[src=x], body script").count() == 0
    assert not set("\u202e\u200b\x1b") & set(page.content())


@pytest.mark.parametrize(("width", "scheme"), [(1280, "light"), (360, "dark")])
def test_a_whole_morning(night, open_page, width, scheme):
    night.do(f"rm app.py; echo '{HOSTILE}' > '<b>\u202e{'x' * 80}.txt'")
    push = night.hold("git push origin main")
    hostile = night.hold(f"git push origin '{HOSTILE}'", run=HOSTILE)
    night.cli("explain", hostile, "--why", HOSTILE)
    night.ask(f"nightlatch approve '{HOSTILE}'")
    page = open_page(width, color_scheme=scheme)
    expect(page.get_by_role("heading", level=1)).to_contain_text("Not yet")
    inspect(page)

    page.get_by_role("link", name=f"Review {hostile}").click()
    expect(page.locator(".command")).to_contain_text(SPELT_OUT)
    expect(page.locator("blockquote")).to_have_text(SPELT_OUT)
    page.get_by_text("Edit the call").click()
    inspect(page)
    page.get_by_label("Reason, which the agent is told").fill("That is no branch.")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("Rejected")

    page.get_by_role("link", name=f"Review {push}").click()
    expect(page.locator(".diff")).to_contain_text("return a - b")
    night.commit("Slipped in")
    press(page, "Approve")
    expect(page.get_by_role("alert")).to_contain_text("Slipped in")
    assert night.pushed() == ["Start"]
    inspect(page)
    press(page, "Approve")
    assert night.pushed()[0] == "Slipped in"

    page.locator("#run-night").get_by_role("link", name="Timeline and evidence").click()
    page.locator("summary", has_text="Diff").first.click()
    expect(page.locator(".diff").first).to_contain_text(SPELT_OUT)
    inspect(page)
    with page.expect_navigation():
        page.get_by_role("button", name="Undo…").first.click()
    inspect(page)
    press(page, "Undo")
    assert night.read("app.py") == "x = 0\n"

    press(page, "Make it a case")
    press(page, "Stop all")
    assert not night.ask("ls").allowed
    press(page, "Resume")
    assert night.ask("ls").allowed
    press(page, "Mark as reviewed")
    expect(page.get_by_role("heading", level=1)).to_have_text("There is no new work.")

    page.get_by_role("link", name="Ledger").click()
    page.get_by_role("textbox").fill("onerror")
    press(page, "Search")
    inspect(page)
    page.locator("a.open").last.click()
    expect(page.locator(".command")).to_contain_text(SPELT_OUT)
    inspect(page)


def test_the_queue_updates_live_and_keeps_focus_and_typed_text(night, push, open_page):
    night.cli("case", "add", push, "--expect", "allow", "--why", "Pushing is fine.")
    night.cli("eval")
    page = open_page()
    page.get_by_text("This case is out of date").click()
    field = page.get_by_label("What has changed?")
    field.press_sequentially("half a sen")
    night.cli("reject", push, "--reason", "No.")
    other = night.hold("git push origin main:other")
    expect(page.get_by_role("link", name=f"Review {other}")).to_be_visible()
    expect(page.get_by_role("link", name=f"Review {push}")).to_have_count(0)
    page.keyboard.type("tence")
    expect(field).to_have_value("half a sentence")

    field.blur()
    page.keyboard.press("j")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text(f"Request {other}")
    night.cli("reject", other, "--reason", "No.")
    expect(page.get_by_role("status").last).to_contain_text("no longer waiting")


def test_it_speaks_chinese_and_works_without_script(night, push, open_page):
    page = open_page(360, locale="zh-CN", java_script_enabled=False)
    page.get_by_role("link", name=f"查看 {push}").click()
    press(page, "English")
    expect(page.get_by_role("heading", level=1)).to_have_text(f"Request {push}")
    press(page, "简体中文")
    press(page, "批准")
    assert night.pushed()[0] == "Add calc"


def test_a_notifications_link_opens_the_card_in_a_browser_that_has_signed_in(night, push, keys, open_page):
    page = open_page()
    page.goto(f"http://{keys.hosts[0]}/requests/{push}", wait_until="commit")
    expect(page.get_by_role("heading", level=1)).to_have_text(f"Request {push}")
    assert night.queue() == [push]
    page.context.clear_cookies()
    page.goto(f"http://{keys.hosts[0]}/requests/{push}", wait_until="commit")
    page.wait_for_url(f"**{keys.home}/**")
    inspect(page)


def test_a_dev_server_on_another_port_gets_no_cookie_and_its_form_changes_nothing(
    night, push, keys, open_page
):
    page, heard = open_page(), []
    stop = f"http://{keys.hosts[0]}{keys.home}/stop"

    class DevServer(BaseHTTPRequestHandler):
        def do_GET(self):
            heard.append(dict(self.headers))
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            form = (
                f'<form method=post action="{stop}"><button name=csrf value="{keys.csrf}">Go</button></form>'
            )
            self.wfile.write(form.encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), DevServer) as server:
        Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        with page.expect_navigation():
            page.evaluate("port => location.assign(`http://127.0.0.1:${port}/s/`)", server.server_port)
        assert page.evaluate("[document.cookie, localStorage.length]") == ["", 0]
        press(page, "Go")
        server.shutdown()
    assert heard
    assert not [secret for secret in (keys.cookie, keys.session, keys.home) if secret in json.dumps(heard)]
    expect(page.locator("body")).to_contain_text("another site")
    assert night.ask("ls").allowed


def test_two_members_sign_in_and_approve_one_call(team, browser):
    push = team.push_for_two_dbas()
    with listen(LOOPBACK, 0) as listener:
        address = Address.parse(f"http://{LOOPBACK}:{listener.getsockname()[1]}")
        with running(team.gate_elsewhere("server"), TeamEntrance(address), listener):
            for name, locale, (token, sign_in, approve, outcome) in (
                ("dba", "en", ("Your token", "Sign in", "Approve", "Approvals still needed: 1.")),
                ("oncall", "zh-CN", ("你的令牌", "登录", "批准", "上执行一次")),
            ):
                with browser.new_context(locale=locale) as context:
                    page = context.new_page()
                    page.goto(f"{address.origin}/requests/{push}")
                    page.get_by_label(token).fill(team.tokens[name])
                    press(page, sign_in)
                    assert team.night.pushed() == ["Start"]
                    press(page, approve)
                    expect(page.locator("#notice")).to_contain_text(outcome)
                    inspect(page)
    wait_until(lambda: team.night.pushed() == ["Add calc", "Start"])
    assert team.night.events("request.approved")[0]["approvers"] == ["dba", "oncall"]
