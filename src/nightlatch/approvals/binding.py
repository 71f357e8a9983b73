"""An approval is for one call in one state: this is that state, and how two of them differ."""

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass

_MOST_DIFFERENCES = 20


@dataclass(frozen=True)
class Touched:
    """One thing that a call depends on or changes, as its card shows it."""

    title: str
    lines: tuple[str, ...] = ()
    seal: str = ""
    """Stands for what is bound beyond the lines, such as a file's contents."""
    from_showing: bool = False
    """The agent's own work moves it all night, so it is bound only from the time a person sees the card."""


@dataclass(frozen=True)
class Binding:
    policy: str
    reasons: tuple[str, ...]
    """The rules that hold the call."""
    touches: tuple[Touched, ...]

    def changes_since(self, earlier: "Binding", *, shown: bool = True) -> list[str]:
        changes = []
        if earlier.policy != self.policy:
            changes.append(f"The policy has changed, from version {earlier.policy} to {self.policy}.")
        if earlier.reasons != self.reasons:
            changes.append(
                f"It was held by {', '.join(earlier.reasons)}, and now by {', '.join(self.reasons)}."
            )
        then, now = (
            {touched.title: touched for touched in binding.touches if shown or not touched.from_showing}
            for binding in (earlier, self)
        )
        for title in {**then, **now}:
            if then.get(title) != now.get(title):
                changes += _differences(title, then.get(title), now.get(title))
        return changes

    def encode(self) -> bytes:
        return json.dumps(asdict(self)).encode()

    @classmethod
    def decode(cls, data: bytes) -> "Binding":
        fields = json.loads(data)
        touches = (Touched(**{**touched, "lines": tuple(touched["lines"])}) for touched in fields["touches"])
        return cls(fields["policy"], tuple(fields["reasons"]), tuple(touches))


def _differences(title: str, then: Touched | None, now: Touched | None) -> Iterator[str]:
    yield f"{title}: {'new' if then is None else 'gone' if now is None else 'changed'}"
    old, new = (dict.fromkeys(touched.lines if touched else ()) for touched in (then, now))
    moved = [f"  + {line}" for line in new if line not in old] + [
        f"  - {line}" for line in old if line not in new
    ]
    yield from moved[:_MOST_DIFFERENCES]
    if len(moved) > _MOST_DIFFERENCES:
        yield f"  and {len(moved) - _MOST_DIFFERENCES} more"
