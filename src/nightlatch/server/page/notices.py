"""What came of a person's last step, carried over a redirect that any server may answer.

It is kept beside the chain and named in the address. It opens only for the session that it was made for, so
no link can put words in the page's mouth, or have it show some other payload.
"""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from nightlatch.ledger.ledger import Ledger
from nightlatch.server.page.entrance import Pass

_KEPT_SECONDS = 600
_DIGEST = re.compile(r"[0-9a-f]{64}")

Tone = Literal["good", "warning", "bad"]


@dataclass(frozen=True)
class Notice:
    text: str
    tone: Tone = "good"
    lines: Sequence[str] = ()


def keep_notice(ledger: Ledger, reader: Pass, notice: Notice) -> str:
    content = json.dumps([notice.text, notice.tone, list(notice.lines)]).encode()
    return ledger.keep(_label(ledger, reader) + content, _KEPT_SECONDS)


def fetch_notice(ledger: Ledger, reader: Pass, name: str) -> Notice | None:
    kept, label = ledger.fetch(name) if _DIGEST.fullmatch(name) else None, _label(ledger, reader)
    return Notice(*json.loads(kept.removeprefix(label))) if kept and kept.startswith(label) else None


def _label(ledger: Ledger, reader: Pass) -> bytes:
    return ledger.chain.key.mac(b"notice", reader.csrf.encode()).encode()
