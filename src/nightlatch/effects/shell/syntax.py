"""The tree that bash text is parsed into."""

from dataclasses import dataclass, field


class BadSyntax(Exception):
    """Text that bash would reject, or that this parser cannot be sure of."""


@dataclass(slots=True)
class Text:
    value: str
    quoted: bool


@dataclass(slots=True)
class Parameter:
    """`${<prefix><name>[<subscript>]<operator><operand>}`, or plain `$name`."""

    name: str
    quoted: bool
    prefix: str = ""
    subscript: "Parts" = ()
    operator: str = ""
    operand: "Parts" = ()


@dataclass(slots=True)
class Substitution:
    body: "Node"
    quoted: bool


@dataclass(slots=True)
class ProcessSubstitution:
    body: "Node"
    readable: bool


@dataclass(slots=True)
class Arithmetic:
    parts: "Parts"


@dataclass(slots=True)
class Array:
    items: "list[Word]"


Part = Text | Parameter | Substitution | ProcessSubstitution | Arithmetic | Array
Parts = tuple[Part, ...]
Word = str | Parts
"""A plain string when there is nothing to expand."""


@dataclass(slots=True)
class Redirect:
    descriptor: str
    operator: str
    target: Word
    """For a heredoc, its body."""


@dataclass(slots=True)
class Assignment:
    name: str
    value: Word
    appends: bool = False
    subscript: Parts = ()


@dataclass(slots=True)
class Simple:
    assignments: list[Assignment] = field(default_factory=list)
    words: list[Word] = field(default_factory=list)
    redirects: list[Redirect] = field(default_factory=list)


@dataclass(slots=True)
class Block:
    items: "list[Node]"


@dataclass(slots=True)
class Chain:
    """Commands joined by `&&` and `||`."""

    first: "Node"
    rest: "list[tuple[str, Node]]"


@dataclass(slots=True)
class Pipeline:
    stages: "list[Node]"


@dataclass(slots=True)
class Not:
    body: "Node"


@dataclass(slots=True)
class Subshell:
    body: "Node"
    background: bool = False


@dataclass(slots=True)
class Redirected:
    body: "Node"
    redirects: list[Redirect]


@dataclass(slots=True)
class If:
    branches: "list[tuple[Node, Node]]"
    otherwise: "Node"


@dataclass(slots=True)
class While:
    condition: "Node"
    body: "Node"


@dataclass(slots=True)
class For:
    name: str
    items: list[Word]
    body: "Node"


@dataclass(slots=True)
class Case:
    words: list[Word]
    """The subject and every pattern."""
    bodies: "list[Node]"


@dataclass(slots=True)
class Test:
    """`[[ ... ]]` or `(( ... ))`, which only expand their words."""

    words: list[Word]


@dataclass(slots=True, eq=False)
class Function:
    name: str
    body: "Node"


Node = (
    Simple
    | Block
    | Chain
    | Pipeline
    | Not
    | Subshell
    | Redirected
    | If
    | While
    | For
    | Case
    | Test
    | Function
)
