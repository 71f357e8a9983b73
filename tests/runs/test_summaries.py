from itertools import count

from support.tasks import FIX

from nightlatch.ledger.ledger import Ledger
from nightlatch.runs.journal import Journal
from nightlatch.runs.moves import KINDS, GatePassed
from nightlatch.runs.views import summarise


def test_a_summary_holds_together_whenever_a_gate_passes_while_it_is_read(project, monkeypatch):
    run = project.run(project.task(FIX))[1]["run"]
    passing = Journal(project.gate.ledger, run).events(KINDS[GatePassed])[-1].seq
    events, statuses = Ledger.events, set()
    for early_reads in range(30):
        reads = count()

        def so_far(ledger, reads=reads, early_reads=early_reads, **where):
            is_early = where.get("subject") == f"task:{run}" and next(reads) < early_reads
            return events(ledger, **where | ({"before": passing} if is_early else {}))

        monkeypatch.setattr(Ledger, "events", so_far)
        summary = summarise(project.gate, run)
        assert summary.evidence or not summary.verified
        statuses.add(summary.status)
    assert {"verified", "interrupted"} <= statuses
