"""SQL as a run of tokens. Pieces are cut from the author's text, never regenerated, to keep their meaning."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from nightlatch.model.errors import NightlatchError

_PARAMETER = re.compile(r"(?<![\w\])]):([^\W\d]\w*)")
_LOCK = re.compile(r"(?:NO KEY |KEY )?(?:UPDATE|SHARE)\b")
_AFTER_LOCK = (")", "LIMIT", "OFFSET", "FETCH")


@dataclass(frozen=True)
class Token:
    word: str
    """The text in upper case, with any quotes, so that a literal never passes for a keyword."""
    value: str
    start: int
    end: int
    depth: int


@dataclass(frozen=True)
class Span:
    source: str
    tokens: tuple[Token, ...]

    @classmethod
    def of(cls, sql: str, dialect: str) -> "Span":
        import sqlglot

        try:
            # The comma stops sqlglot from taking what follows EXPLAIN or REPLACE as one string.
            found = sqlglot.tokenize("," + sql.replace("\ufeff", " ", sql.startswith("\ufeff")), dialect)[1:]
        except sqlglot.errors.SqlglotError as error:
            raise NightlatchError(f"The SQL cannot be read: {error}") from error
        tokens: list[Token] = []
        depth = 0
        for token in found:
            start, end = token.start - 1, token.end
            if tokens and start < tokens[-1].end:
                continue
            if parameter := _PARAMETER.match(sql, start):
                end = parameter.end()
            word = " ".join(sql[start:end].upper().split())
            depth -= word in (")", "]")
            tokens.append(Token(word, parameter[1] if parameter else token.text, start, end, depth))
            depth += word in ("(", "[")
        while tokens and tokens[-1].word == ";":
            tokens.pop()
        return cls(sql, tuple(tokens))

    def __len__(self) -> int:
        return len(self.tokens)

    def __getitem__(self, part: slice) -> "Span":
        return Span(self.source, self.tokens[part])

    def __str__(self) -> str:
        return self.source[self.tokens[0].start : self.tokens[-1].end] if self else ""

    @property
    def words(self) -> list[str]:
        return [token.word for token in self.tokens]

    @property
    def first(self) -> str:
        return self.tokens[0].word if self else ""

    @property
    def calls(self) -> set[str]:
        """Every name that is followed by a bracket, which takes in all the functions called."""
        pairs = zip(self.tokens, self.tokens[1:], strict=False)
        return {name.value.lower() for name, following in pairs if following.word == "("}

    @property
    def parameters(self) -> list[tuple[int, Token]]:
        """Each with its place."""
        return [(at, token) for at, token in enumerate(self.tokens) if _PARAMETER.fullmatch(token.word)]

    def without_row_locks(self) -> str:
        """The text less any clause such as FOR UPDATE NOWAIT, which a read-only transaction refuses."""
        pieces, start, words = [], 0, self.words
        for at in range(len(self)):
            if at >= start and words[at] == "FOR" and _LOCK.match(" ".join(words[at + 1 : at + 4])):
                pieces.append(str(self[start:at]))
                start = next((n for n in range(at, len(self)) if words[n] in _AFTER_LOCK), len(self))
        return " ".join([*pieces, str(self[start:])])

    def cut(self, *words: str) -> tuple["Span", "Span"]:
        """What lies before the first of these words outside brackets, and the rest."""
        at = next(self._places(words), len(self))
        return self[:at], self[at:]

    def items(self) -> list["Span"]:
        """The items of a comma-separated list."""
        commas = [-1, *self._places((",",)), len(self)]
        return [self[commas[n] + 1 : commas[n + 1]] for n in range(len(commas) - 1)]

    def _places(self, words: tuple[str, ...]) -> Iterator[int]:
        for at, token in enumerate(self.tokens):
            if token.word in words and token.depth == self.tokens[0].depth:
                compares = token.word == "FROM" and at and self.tokens[at - 1].word == "DISTINCT"
                if not compares:
                    yield at
