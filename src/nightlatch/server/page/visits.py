"""One request to the page: what it posted, the language it reads, and the ways to answer it."""

from dataclasses import dataclass
from typing import Annotated
from urllib.parse import parse_qs, urlencode

from fastapi import Depends, HTTPException, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse

from nightlatch.guard import switches
from nightlatch.guard.gate import Gate
from nightlatch.ledger.projects import project_name
from nightlatch.server.page.entrance import Entrance, Pass, matches
from nightlatch.server.page.language import choose_language
from nightlatch.server.page.notices import Notice, fetch_notice, keep_notice
from nightlatch.server.page.templating import templates

LANGUAGE_COOKIE = "nightlatch-language"

_LARGEST_FORM = 2**20


@dataclass(frozen=True)
class Site:
    gate: Gate
    entrance: Entrance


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

    @property
    def admitted(self) -> Pass:
        """Only on a signed page."""
        admitted: Pass = self.request.state.admitted
        return admitted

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
        return self.site.entrance.home + path + (f"?{urlencode(given, errors='replace')}" if given else "")

    def render(
        self, template: str, status: int = 200, *, notice: Notice | None = None, **context: object
    ) -> Response:
        asked, said = self.request.url.remove_query_params("said"), self.request.query_params.get("said", "")
        return self.render_unsigned(
            template,
            status,
            link=self.link,
            csrf=self.admitted.csrf,
            member=self.admitted.member,
            is_shared=self.site.entrance.is_shared,
            here=f"{asked.path}?{asked.query}" if self.request.method == "GET" else self.link("/"),
            typed=self.field,
            pulse=self.pulse(),
            workspace=self.gate.workspace if self.gate.has_workspace else None,
            project=project_name(),
            stopped=switches.stop_button(self.ledger.chain).reason(),
            notice=notice or fetch_notice(self.ledger, self.admitted, said),
            **context,
        )

    def render_unsigned(self, template: str, status: int, **context: object) -> Response:
        return HTMLResponse(templates(self.language).get_template(template).render(context), status)

    def done(self, notice: Notice, path: str = "/", **query: object) -> Response:
        """Redirects, so that reloading the next page does nothing twice."""
        name = keep_notice(self.ledger, self.admitted, notice)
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
    if visit.request.method != "GET" and not matches(visit.field("csrf"), visit.admitted.csrf):
        raise HTTPException(403)
    visit.pulse()
    return visit


Person = Annotated[Visit, Depends(require_token)]
