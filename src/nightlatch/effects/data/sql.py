"""Sorts SQL statements by what they would do. Whatever is not known to be harmless is unknown."""

import re
from dataclasses import dataclass
from enum import StrEnum
from itertools import accumulate

from nightlatch.effects.data.splitting import Dialect, Piece, split
from nightlatch.effects.inspection import UNKNOWN

__all__ = ["Dialect", "Sort", "Statement", "statements"]


class Sort(StrEnum):
    READ = "read"
    BOUNDED_WRITE = "bounded write"
    UNBOUNDED_WRITE = "unbounded write"
    SCHEMA_CHANGE = "schema change"
    TRANSACTION_CONTROL = "transaction control"
    """Also settings and locks that end with the connection."""
    UNKNOWN = "unknown"


@dataclass(frozen=True, slots=True)
class Statement:
    text: str
    sort: Sort
    verb: str
    """The first word, in capitals. It is "WITH" or "EXPLAIN" for a write that is wrapped in one of those."""
    table: str = ""
    """What it changes, or else the first table that it reads; with its schema if it names one."""


_MAX_NESTING = 50
_QUERY = re.compile(r"(?:SELECT|WITH|VALUES|FROM|INSERT|REPLACE|UPDATE|DELETE|MERGE|\()(?: |$)")
_OPENINGS = (
    (Sort.UNKNOWN, r"SET .*\b(?:GLOBAL|PERSIST|PERSIST_ONLY|PASSWORD|DEFAULT ROLE)|SET .*\(.*|\w+ PREPARED"),
    (Sort.READ, r"SHOW|DESCRIBE|DESC|HELP|SUMMARIZE|EXISTS|FETCH|CLOSE|CHECK TABLE|CHECKSUM TABLE"),
    (Sort.TRANSACTION_CONTROL, r"BEGIN(?! NOT)|START TRANSACTION|COMMIT|END|ROLLBACK|ABORT|SAVEPOINT"),
    (Sort.TRANSACTION_CONTROL, r"RELEASE|SET|USE|RESET ALL|RESET ROLE|DISCARD|DEALLOCATE|LISTEN"),
    (Sort.UNBOUNDED_WRITE, r"TRUNCATE|LOAD DATA|LOAD XML|REFRESH"),
    (Sort.SCHEMA_CHANGE, r"CREATE|ALTER|DROP|RENAME|COMMENT|GRANT|REVOKE|REASSIGN|REINDEX|CLUSTER"),
)
_READ_PRAGMA = re.compile(
    r"PRAGMA (?:\w+ \. )?(?:(?:TABLE_X?INFO|INDEX_X?INFO|\w+_LIST|\w+_CHECK|SHOW\w*)\b.*"
    r"|(?!OPTIMIZE|WAL_CHECKPOINT|INCREMENTAL_VACUUM)\w+)"
)
_SESSION_PRAGMA = re.compile(r"PRAGMA (?:FOREIGN_KEYS|BUSY_TIMEOUT|CACHE_SIZE|TEMP_STORE|SYNCHRONOUS) ")
_NAMED = re.compile(
    r"(?:\b(?:TABLE|VIEW|INDEX|SCHEMA|DATABASE|TRIGGER|SEQUENCE)|^TRUNCATE(?! TABLE)|^COPY) "
    r"(?:IF (?:NOT )?EXISTS |ONLY |CONCURRENTLY )*([^\s(,]+(?: \. \S+)*)",
    re.IGNORECASE,
)
_OPENING_TOKENS = 12


def statements(text: str, dialect: Dialect) -> list[Statement]:
    """Never raises: a statement that cannot be parsed is of the unknown sort."""
    return [classify(piece, dialect) for piece in split(text, dialect)]


def classify(piece: Piece, dialect: Dialect) -> Statement:
    words = ["'" if token[0] in "'\"`$" else token.upper() for token in piece.tokens]
    verb = next((word for word in words if word != "("), "").replace(UNKNOWN, "?")[:30]
    if max(accumulate((word == "(") - (word == ")") for word in words)) > _MAX_NESTING:
        return Statement(piece.text, Sort.UNKNOWN, verb)
    sort, table = _sort(piece, words, dialect)
    if not table and (named := _NAMED.search(" ".join(piece.tokens[:_OPENING_TOKENS]))):
        table = re.sub(r"""[ "'`\[\]]""", "", named[1])
    return Statement(piece.text, sort, verb, table.replace(UNKNOWN, "?"))


def _sort(piece: Piece, words: list[str], dialect: Dialect) -> tuple[Sort, str]:
    shape = " ".join(words)
    if _QUERY.match(shape):
        return _query(piece.code, dialect)
    match words[0]:
        case "TABLE":
            return _query("SELECT * FROM" + piece.code[len("TABLE") :], dialect)
        case "EXPLAIN" | "ANALYZE" | "DESCRIBE" | "DESC":
            return _explain(piece, words, dialect)
        case "COPY":
            return _copy(piece, shape, dialect)
        case "PRAGMA" if _READ_PRAGMA.fullmatch(shape):
            return Sort.READ, ""
        case "PRAGMA":
            return Sort.TRANSACTION_CONTROL if _SESSION_PRAGMA.match(shape) else Sort.SCHEMA_CHANGE, ""
    return next(
        (sort for sort, start in _OPENINGS if re.match(rf"(?:{start})(?: |$)", shape)), Sort.UNKNOWN
    ), ""


def _query(code: str, dialect: Dialect) -> tuple[Sort, str]:
    from nightlatch.effects.data.queries import sort_query  # sqlglot is slow to import

    return sort_query(code, dialect)


def _explain(piece: Piece, words: list[str], dialect: Dialect) -> tuple[Sort, str]:
    """With ANALYZE, the statement really runs."""
    runs = _QUERY.pattern.replace(r"|\(", "|CREATE|EXECUTE|DECLARE|REFRESH")
    inner = next((index for index, word in enumerate(words) if re.match(runs, word)), len(words))
    if not {"ANALYZE", "ANALYSE", "'"} & set(words[:inner]) and UNKNOWN not in "".join(words[:inner]):
        return Sort.READ, ""
    if inner == len(words):  # refreshes the planner's statistics, or describes a table
        is_plain = words[0] != "EXPLAIN" and UNKNOWN not in piece.code
        return Sort.READ if is_plain else Sort.UNKNOWN, ""
    found = re.search(rf"\b{words[inner]}\b", piece.code, re.IGNORECASE)
    return _query(piece.code[found.start() :], dialect) if found else (Sort.UNKNOWN, "")


def _copy(piece: Piece, shape: str, dialect: Dialect) -> tuple[Sort, str]:
    if re.match(r"COPY [^()]+?(?:\([^()]*\) )?FROM (?!PROGRAM)", shape):
        return Sort.UNBOUNDED_WRITE, ""
    if not shape.startswith("COPY ("):
        return Sort.READ if " TO STDOUT" in shape else Sort.UNKNOWN, ""
    query = re.match(r"\w+\s*\((.*)\)\s*TO\s+STDOUT\b", piece.code, re.IGNORECASE | re.DOTALL)
    return _query(query[1], dialect) if query and ") TO STDOUT" in shape else (Sort.UNKNOWN, "")
