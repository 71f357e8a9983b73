"""A person's decisions, kept until the agent is there to hear them."""

from nightlatch.ledger.askers import queued_as
from nightlatch.ledger.ledger import Ledger, new_id
from nightlatch.model.events import Event

_UNREAD = "unread"
_READ_BY_ANOTHER = "read by another run"
_READ = "read"


def post(ledger: Ledger, run: str, agent: str, text: str, *, machine: str = "", approval: str = "") -> None:
    """`approval` names a request. The news is dropped once that no longer waits for the agent to call."""
    news_id = new_id()
    address = ledger.fingerprint(agent, queued_as(ledger, run) or machine)
    body = {"agent": agent, "text": text, "fingerprint": address}
    body |= {"approval": approval} if approval else {}
    ledger.append("news.posted", body, run=run, subject=f"news:{news_id}", status=_UNREAD, event_id=news_id)


def deliver(
    ledger: Ledger, run: str, agent: str, machine: str | None = None, *, keep: bool = False
) -> list[str]:
    """News goes to the agent's next run on its machine, or of its queued task, and to the run it is about.

    With `keep`, it stays unread.
    """
    told, places = [], [ledger.chain.machine if machine is None else machine]
    places += filter(None, [queued_as(ledger, run)])
    addresses = [ledger.fingerprint(agent, place) for place in places]
    first_for: dict[str, str] = {}  # a mistake is posted to the run that asked, and to the one that called
    with ledger.transaction():
        waiting = {
            *(it for to in addresses for it in ledger.subjects("news", status=_UNREAD, fingerprint=to)),
            *(subject for subject in ledger.subjects("news", run=run) if subject.status != _READ),
        }
        for subject in sorted(waiting, key=lambda subject: subject.opened):
            posted = ledger.event(seq=subject.opened)
            if posted and posted.body["agent"] == agent:
                is_overtaken = _is_overtaken(ledger, posted)
                is_copy = first_for.setdefault(posted.body["text"], subject.run) != subject.run
                told += [] if is_overtaken or is_copy else [posted.body["text"]]
                status = _READ if subject.run == run or is_overtaken else _READ_BY_ANOTHER
                if not keep:
                    ledger.append("news.delivered", {}, run=run, subject=posted.subject, status=status)
    return told


def _is_overtaken(ledger: Ledger, posted: Event) -> bool:
    """An agent that is told to repeat a call whose approval is spent may well do the same thing twice."""
    name = posted.body.get("approval")
    if (request := ledger.subject("request", name) if name else None) is None:
        return False
    approval = ledger.event(subject=f"request:{name}", kind="request.approved")
    return request.status != "approved" or (approval is not None and approval.seq > posted.seq)
