"""What surrounds every page: the stop button, the freeze, the language, and the pulse that keeps it live."""

from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse, RedirectResponse

from nightlatch.guard import switches
from nightlatch.model.errors import NightlatchError
from nightlatch.server.page.language import choose_language
from nightlatch.server.page.notices import Notice
from nightlatch.server.page.visits import LANGUAGE_COOKIE, Person, Visit

_YEAR = 365 * 86400

router = APIRouter()


@router.get("/pulse")
def pulse(visit: Person) -> Response:
    return PlainTextResponse(str(visit.pulse()))


@router.post("/stop")
def stop(visit: Person, run: str = "") -> Response:
    _switch(visit, run).turn_on("a person pressed stop on the review page")
    return visit.done(Notice(visit.say("Stopped. Calls are refused until you resume."), "warning"))


@router.post("/resume")
def resume(visit: Person, run: str = "") -> Response:
    _switch(visit, run).turn_off()
    return visit.done(Notice(visit.say("Resumed.")))


@router.post("/freeze")
def freeze(visit: Person) -> Response:
    if not (switch := switches.freeze(visit.ledger)).reason():
        switch.turn_on("a person pressed freeze on the review page")
    return visit.done(Notice(visit.say("Frozen. Changes are refused until you thaw, and reads go on.")))


@router.post("/thaw")
def thaw(visit: Person) -> Response:
    switches.freeze(visit.ledger).turn_off()
    return visit.done(Notice(visit.say("Thawed.")))


@router.post("/language")
def language(visit: Person, tag: str, back: str = "") -> Response:
    home = visit.link("/")
    is_ours = back.startswith(home) and not back.startswith("//")
    response = RedirectResponse(back if is_ours else home, 303)
    chosen, secure = choose_language(tag, "").tag, visit.site.entrance.is_secure
    response.set_cookie(LANGUAGE_COOKIE, chosen, _YEAR, secure=secure, httponly=True, samesite="lax")
    return response


def _switch(visit: Visit, run: str) -> switches.Switch:
    if not run:
        return switches.stop_button(visit.ledger.chain)
    if visit.ledger.subject("run", run) is None:
        raise NightlatchError(visit.say("There is no run {run} in this workspace.", run=run))
    return switches.run_stop(visit.ledger, run)
