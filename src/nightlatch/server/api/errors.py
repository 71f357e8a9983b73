"""What the API answers when it cannot do as asked."""

from collections.abc import Mapping

from fastapi import Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import Response
from pydantic import BaseModel
from starlette.exceptions import HTTPException

from nightlatch.guard.run_socket import encode
from nightlatch.ledger.redaction import redact_text
from nightlatch.model.errors import NightlatchError, NotFound, Refusal, Unavailable

KINDS = (NightlatchError, HTTPException, RequestValidationError)


class Problem(BaseModel):
    error: str


RESPONSES: dict[int | str, dict[str, object]] = {
    status: {"model": Problem, "description": meaning}
    for status, meaning in {
        400: "The request cannot be read or acted on.",
        401: "The token is missing, unknown, expired or revoked.",
        403: "An agent's token can only ask.",
        404: "No such thing, or it is another agent's.",
        409: "Refused as things stand.",
        412: "The analysis was made under another version of the policy.",
        413: "The body is over the limit.",
        422: "A field is wrong, or an idempotency key was used for something else.",
        429: "Over the rate limit. See Retry-After.",
        503: "The ledger cannot be reached. The call must not run.",
    }.items()
}


def unauthorised() -> HTTPException:
    text = "Send a token that is in force, as `Authorization: Bearer TOKEN`."
    return HTTPException(401, text, {"WWW-Authenticate": "Bearer"})


def as_json(body: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    """ASCII, since an agent's text may hold what UTF-8 cannot spell."""
    return Response(encode(body), status, headers, "application/json")


def explain(request: Request | None, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return as_json({"error": error.detail}, error.status_code, error.headers)
    if isinstance(error, RequestValidationError):
        return as_json({"error": _invalid(request, error)}, 422)
    statuses = ((NotFound, 404), (Refusal, 409), (Unavailable, 503), (Exception, 400))
    status = next(status for kind, status in statuses if isinstance(error, kind))
    return as_json({"error": redact_text(str(error))}, status)


def _invalid(request: Request | None, error: RequestValidationError) -> str:
    faults = error.errors()[:5]
    if faults[0]["type"] == "json_invalid":
        return f"The body is not JSON: {faults[0]['ctx']['error']}, at character {faults[0]['loc'][-1]}."
    if request and error.body and "json" not in request.headers.get("content-type", ""):
        return "Send the body as JSON, with `Content-Type: application/json`."
    return "; ".join(f"{'.'.join(map(str, fault['loc']))[:200]}: {fault['msg']}" for fault in faults)
