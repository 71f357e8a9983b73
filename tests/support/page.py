"""The page served from this process, and a person who has a cookie jar and runs no script."""

from contextlib import contextmanager
from dataclasses import dataclass, field
from html.parser import HTMLParser
from http.cookiejar import CookieJar
from threading import Thread
from urllib.error import HTTPError
from urllib.parse import urlencode, urljoin
from urllib.request import HTTPCookieProcessor, ProxyHandler, Request, build_opener

from nightlatch.server.page.keys import LOOPBACK, Keys
from nightlatch.server.serving import listen, make_server


@contextmanager
def running(gate, entrance, listener):
    server = make_server(gate, entrance)
    thread = Thread(target=server.run, args=([listener],))
    thread.start()
    try:
        yield
    finally:
        server.should_exit = True
        thread.join()


@contextmanager
def serving(gate):
    with listen(LOOPBACK, 0) as listener:
        keys = Keys(listener.getsockname()[1])
        with running(gate, keys, listener):
            yield keys


@dataclass
class Form:
    action: str
    fields: list = field(default_factory=list)
    button: str = ""


class Page(HTMLParser):
    def __init__(self, visitor, response):
        super().__init__()
        self.visitor, self.url, self.status, self.headers = (
            visitor,
            response.url,
            response.status,
            response.headers,
        )
        self.html, self.text, self.forms, self.links = response.read().decode(), "", [], []
        self._in_button = False
        self.feed(self.html)

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        self._in_button = tag == "button"
        if tag == "a":
            self.links.append(urljoin(self.url, given["href"]))
        elif tag == "form":
            self.forms.append(Form(urljoin(self.url, given.get("action"))))
        elif tag == "input" and (given["type"] != "checkbox" or "checked" in given):
            self.forms[-1].fields.append((given["name"], given.get("value", "")))

    def handle_endtag(self, tag):
        self._in_button = False

    def handle_data(self, data):
        self.text += data
        if self._in_button:
            self.forms[-1].button += data

    def form(self, button):
        found = [form for form in self.forms if form.button == button]
        assert found, f"no {button!r} among {[form.button for form in self.forms]}: {self.text}"
        return found[-1]

    def press(self, button, **typed):
        form = self.form(button)
        kept = [(name, value) for name, value in form.fields if name not in typed]
        return self.visitor.open(form.action, [*kept, *typed.items()])


class Visitor:
    def __init__(self, link=None, *handlers):
        self.jar = CookieJar()
        self._opener = build_opener(ProxyHandler({}), HTTPCookieProcessor(self.jar), *handlers)
        self.home = link and self.open(link).url

    def open(self, url, fields=None, **headers):
        body = None if fields is None else urlencode(fields, doseq=True).encode()
        request = Request(url, body, {name.replace("_", "-"): value for name, value in headers.items()})
        try:
            response = self._opener.open(request)
        except HTTPError as error:
            response = error
        with response:
            return Page(self, response)

    def go(self, path="", **query):
        return self.open(f"{self.home}{path}?{urlencode(query)}")

    def card(self, name):
        return self.go(f"requests/{name}")
