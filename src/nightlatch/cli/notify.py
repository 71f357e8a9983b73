"""`notify`: where and when a person hears from this workspace."""

from collections.abc import Callable
from datetime import datetime, time
from importlib.util import find_spec
from typing import TYPE_CHECKING, Annotated, Any

import typer

from nightlatch.cli.serving import DEFAULT_PORT
from nightlatch.cli.terminal import say
from nightlatch.cli.workspace import open_gate
from nightlatch.extras import how_to_add
from nightlatch.model.errors import NightlatchError, Refusal

if TYPE_CHECKING:
    from nightlatch.guard.gate import Gate
    from nightlatch.review.notifications.settings import Settings

app = typer.Typer(help="Notifications, the morning digest, and traces.", no_args_is_help=True)

_OFF = "Notifications are off. Switch them on with `nightlatch notify set --to URL`."
_NONE = "none"


@app.command("set")
def set_up(
    to: Annotated[
        list[str] | None, typer.Option(metavar="URL", help="An Apprise URL. Give it once for each.")
    ] = None,
    on: Annotated[
        str | None,
        typer.Option(help="What to hear of at once: held,refused,vetoable,stopped,verified, or none."),
    ] = None,
    digest: Annotated[
        str | None, typer.Option(metavar="HH:MM", help="When the digest comes, or none.")
    ] = None,
    quiet: Annotated[
        str | None, typer.Option(metavar="HH:MM-HH:MM", help="When nothing is sent, or none.")
    ] = None,
    link: Annotated[str | None, typer.Option(metavar="URL", help="Where you run `nightlatch serve`.")] = None,
    traces: Annotated[
        str | None, typer.Option(metavar="URL", help="An OTLP/HTTP endpoint for spans, or none.")
    ] = None,
) -> None:
    """Switch notifications on, or change them. What you leave out stays as it is."""
    from nightlatch.guard.couriers import ensure_courier
    from nightlatch.review.notifications import settings
    from nightlatch.review.notifications.delivery import Post

    gate = open_gate()
    old = settings.load(gate.ledger)
    given = {"to": to, "on": on, "digest": digest, "quiet": quiet, "link": link, "traces": traces}
    changes = {name: _READERS[name](value) for name, value in given.items() if value is not None}
    new = (old or settings.Settings(link=f"http://127.0.0.1:{DEFAULT_PORT}")).model_copy(update=changes)
    if not (new.to or new.traces):
        raise NightlatchError("Say where to send them, with --to URL or --traces URL.")
    with gate.ledger.transaction():
        before, after = Post(gate, old).routes if old else {}, Post(gate, new).routes
        for key in before.keys() ^ after.keys():  # one that is dropped no longer counts as failing
            (before | after)[key].start_from_now()
        settings.save(gate.ledger, new)
    ensure_courier(gate.ledger)
    _describe(new)


@app.command()
def show() -> None:
    """Print the settings, without their tokens."""
    from nightlatch.review.notifications.settings import load

    if settings := load(open_gate().ledger):
        _describe(settings)
    else:
        say(_OFF)


@app.command()
def digest() -> None:
    """Send the morning digest now, even in quiet hours."""
    from nightlatch.review.notifications import messages
    from nightlatch.review.notifications.delivery import send
    from nightlatch.review.report import build_report

    gate = open_gate()
    settings = _in_force(gate)
    message = messages.digest(build_report(gate), gate.workspace.name, settings.link)
    if failed := [_without_tokens(url) for url in settings.to if not send(url, message)]:
        raise Refusal(f"The digest did not reach {', '.join(failed)}.")
    say(
        "Sent."
        if settings.to
        else "There is nowhere to send it. Add one with `nightlatch notify set --to URL`."
    )


@app.command()
def off() -> None:
    """Stop notifications and traces."""
    from nightlatch.review.notifications import settings

    settings.save(open_gate().ledger, None)
    say("Notifications are off.")


def _in_force(gate: "Gate") -> "Settings":
    from nightlatch.review.notifications.settings import load

    if (settings := load(gate.ledger)) is None:
        raise NightlatchError(_OFF)
    return settings


def _describe(settings: "Settings") -> None:
    for name, value in (
        ("To", ", ".join(map(_without_tokens, settings.to))),
        ("At once", ", ".join(sorted(settings.on))),
        ("Digest", f"{settings.digest:%H:%M}" if settings.digest is not None else ""),
        ("Quiet", "-".join(f"{edge:%H:%M}" for edge in settings.quiet or ())),
        ("Links", settings.link),
        ("Traces", settings.traces and _without_tokens(settings.traces)),
    ):
        say(f"{name:<8} {value or _NONE}")


def _without_tokens(url: str) -> str:
    """Services put them in the host, the path and the query alike."""
    return f"{url.partition('://')[0]}://…"


def _urls(urls: list[str]) -> tuple[str, ...]:
    from nightlatch.review.notifications.delivery import load_apprise

    for url in urls:
        if not load_apprise()().add(url):
            raise NightlatchError(f"Apprise does not understand {_without_tokens(url)[:30]} Check its form.")
    return tuple(dict.fromkeys(urls))


def _occasions(text: str) -> frozenset[str]:
    from nightlatch.review.notifications.settings import Occasion

    try:
        return frozenset(Occasion(word) for word in text.lower().replace(",", " ").split() if word != _NONE)
    except ValueError:
        raise NightlatchError(f"--on takes some of {', '.join(Occasion)}, or {_NONE}.") from None


def _clock(text: str) -> time:
    try:
        return datetime.strptime(text.strip(), "%H:%M").time()
    except ValueError:
        raise NightlatchError(f"Expected a time on the 24-hour clock, such as 07:30, not {text!r}.") from None


def _hours(text: str) -> tuple[time, time] | None:
    start, _, end = text.partition("-")
    return None if text == _NONE else (_clock(start), _clock(end))


def _web_address(url: str) -> str:
    if not url.startswith(("http://", "https://")):
        raise NightlatchError("Expected an address that starts with http:// or https://.")
    return url


def _endpoint(url: str) -> str:
    if url != _NONE and not (find_spec("opentelemetry") and find_spec("opentelemetry.exporter")):
        raise NightlatchError(f"Traces need OpenTelemetry. {how_to_add('otel')}")
    return "" if url == _NONE else _web_address(url)


_READERS: dict[str, Callable[[Any], object]] = {
    "to": _urls,
    "on": _occasions,
    "digest": lambda text: None if text == _NONE else _clock(text),
    "quiet": _hours,
    "link": _web_address,
    "traces": _endpoint,
}
