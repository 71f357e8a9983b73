"""The secrets of one `serve`. They live in its memory alone, and die with it."""

from dataclasses import dataclass, field
from secrets import compare_digest, token_urlsafe

LOOPBACK = "127.0.0.1"


@dataclass(frozen=True, repr=False)
class Keys:
    port: int
    sign_in: str = field(default_factory=token_urlsafe)
    session: str = field(default_factory=token_urlsafe)
    csrf: str = field(default_factory=token_urlsafe)
    home: str = field(default_factory=lambda: f"/s/{token_urlsafe(16)}")
    """The path of every signed page, and of the cookie.

    A browser sends a host's cookies to all of its ports, an agent's dev server among them. It does not
    send them outside their path, and nothing that is served unsigned gives this one away.
    """
    cookie: str = field(default_factory=lambda: f"nightlatch-{token_urlsafe(6)}")
    """Its name, which a server on another port would need in order to shadow it."""

    @property
    def link(self) -> str:
        return f"http://{LOOPBACK}:{self.port}/sign-in?key={self.sign_in}"

    @property
    def hosts(self) -> tuple[str, ...]:
        port = "" if self.port == 80 else f":{self.port}"
        return (f"{LOOPBACK}{port}", f"localhost{port}")


def matches(given: str, secret: str) -> bool:
    return compare_digest(given.encode(errors="replace"), secret.encode())
