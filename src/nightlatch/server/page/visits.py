"""One request to the page: what it posted, the language it reads, and the ways to answer it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from secrets import token_hex
from typing import Annotated, Literal
from urllib.parse import parse_qs, urlencode

from fastapi import Depends, HTTPException, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse

from nightlatch.guard import switches
from nightlatch.guard.gate import Gate
from nightlatch.server.page.keys import Keys, matches
from nightlatch.server.page.language import choose_language
from nightlatch.server.page.templating import templates

LANGUAGE_COOKIE = "nightlatch-language"

_LARGEST_FORM = 2**20
_NOTICES_KEPT = 100

Tone = Literal["good", "warning", "bad"]


@dataclass(frozen=True)
class Notice:
    """What came of the person's last step."""

    text: str
    tone: Tone = "good"
    lines: Sequence[str] = ()


@dataclass(frozen=True)
class Site:
    gate: Gate
    keys: Keys
    notices: dict[str, Notice] = field(default_factory=dict)
    """Kept here and named in the address, so that no link can put words in the page's mouth."""


class Visit:
    def __init__(self, request: Request, form: dict[str, list[str]] | None = None) -> None:
        self.request = request
        self.site: Site = request.app.state.site
        self.gate = self.site.gate
        self.ledger = self.gate.ledger
        self.language = choose_language(
            request.cookies.get(LANGUAGE_COOKIE, ""), request.headers.get("accept-language", "")
        )
        self.say = self.language.say
        self._form = form or {}
        self._pulse: int | None = None

    def fields(self, name: str) -> list[str]:
        """A browser sends every line end as CRLF, which a shell would take for part of the command."""
        return [value.replace("\r\n", "\n") for value in self._form.get(name, ())]

    def field(self, name: str) -> str:
        return next(iter(self.fields(name)), "").strip()

    def pulse(self) -> int:
        """The ledger's length when first asked, which is before the visit reads anything from it."""
        if self._pulse is None:
            self._pulse = self.ledger.chain.end().seq
        return self._pulse

    def link(self, path: str, **query: object) -> str:
        given = {name: value for name, value in query.items() if value}
        return self.site.keys.home + path + (f"?{urlencode(given, errors='replace')}" if given else "")

    def render(
        self, template: str, status: int = 200, *, notice: Notice | None = None, **context: object
    ) -> Response:
        asked = self.request.url.remove_query_params("said")
        return self.render_unsigned(
            template,
            status,
            link=self.link,
            csrf=self.site.keys.csrf,
            here=f"{asked.path}?{asked.query}" if self.request.method == "GET" else self.link("/"),
            typed=self.field,
            pulse=self.pulse(),
            workspace=self.gate.workspace,
            stopped=switches.stop_button(self.ledger.chain).reason(),
            notice=notice or self.site.notices.get(self.request.query_params.get("said", "")),
            **context,
        )

    def render_unsigned(self, template: str, status: int, **context: object) -> Response:
        return HTMLResponse(templates(self.language).get_template(template).render(context), status)

    def done(self, notice: Notice, path: str = "/", **query: object) -> Response:
        """Redirects, so that reloading the next page does nothing twice."""
        name, notices = token_hex(4), self.site.notices
        notices[name] = notice
        for oldest in list(notices)[:-_NOTICES_KEPT]:
            notices.pop(oldest, None)
        return RedirectResponse(self.link(path, **query, said=name), 303)


async def _read(request: Request) -> Visit:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > _LARGEST_FORM:
            raise HTTPException(413)
    return Visit(request, parse_qs(body.decode(errors="replace")))


Stranger = Annotated[Visit, Depends(_read)]


def require_token(visit: Stranger) -> Visit:
    if visit.request.method != "GET" and not matches(visit.field("csrf"), visit.site.keys.csrf):
        raise HTTPException(403)
    visit.pulse()
    return visit


Person = Annotated[Visit, Depends(require_token)]
