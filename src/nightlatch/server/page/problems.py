"""Errors, as pages. They have no frame, since that reads a ledger that may be the very problem."""

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from nightlatch.model.errors import Refusal, Unavailable
from nightlatch.server.page.visits import Visit

_RETRY_SECONDS = 5


def explain(request: Request, error: Exception) -> Response:
    visit = Visit(request)
    is_known = visit.site.entrance.knows(request)
    back = visit.link("/") if is_known else "/"
    if isinstance(error, Unavailable):
        cause = str(error) if is_known else ""  # it names the database's host
        response = visit.render_unsigned(
            "unavailable.html",
            503,
            cause=cause,
            back=back,
            was_step=is_known and request.method != "GET",
            retry=_RETRY_SECONDS if is_known and request.method == "GET" else 0,
        )
        response.headers["Retry-After"] = str(_RETRY_SECONDS)
        return response
    status, text = 409 if isinstance(error, Refusal) else 400, str(error)
    if isinstance(error, RequestValidationError):
        text = visit.say("That address is incomplete.")
    elif isinstance(error, HTTPException):
        status = error.status_code
        text = {
            403: visit.say("That form did not come from this page, so nothing was done."),
            413: visit.say("A form may hold 1 MB at most, so nothing was done."),
        }.get(status, visit.say("There is no such page."))
    return visit.render_unsigned("problem.html", status, text=text, back=back)
