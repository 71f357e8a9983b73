"""Queries and row changes, which only their whole syntax tree tells apart."""

import re

import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError

from nightlatch.effects.data.conditions import narrows
from nightlatch.effects.data.splitting import Dialect
from nightlatch.effects.data.sql import Sort
from nightlatch.effects.inspection import UNKNOWN

_WRITES = (exp.Insert, exp.Update, exp.Delete, exp.Merge)
# Spellings of INSERT and UPDATE, and drivers' placeholders, that sqlglot does not take.
_RESPELLINGS = (
    (re.compile(r"^REPLACE\b", re.IGNORECASE), "INSERT"),
    (re.compile(r"^(UPDATE|DELETE)\s+(?:OR\s+\w+|LOW_PRIORITY|IGNORE|QUICK)\b", re.IGNORECASE), r"\1"),
    (re.compile(r"%(?:\(\w+\))?s\b"), "NULL"),
)
_UNKNOWN_NAME = "__unknown__"
# Built-in functions that only compute, beyond those that sqlglot knows. Any other may be the user's own.
_PURE_FUNCTION = re.compile(
    r"pg_(?:get_\w+|\w+_size|size_\w+|is_\w+|\w+_is_visible|typeof|backend_pid|blocking_pids|sleep"
    r"|postmaster_start_time|current_\w+|last_\w+|wal_lsn_diff|encoding_to_char|stat_get_\w+|options_to_table)"
    r"|(?:jsonb?|array|regexp|string|to|ts|has|inet|current|make|date|time|txid_current|uuid|bit|octet)_\w+"
    r"|st_\w+|quote_\w+|\w+_to_(?:json|tsquery|tsvector)|(?:plain|phrase)to_tsquery|\w+_description|\w+_timestamp"
    r"|age|now|version|database|schema|user|format_type|currval|lastval|cardinality|row|every|mode|timezone"
    r"|num_nulls|num_nonnulls|generate_subscripts|similarity|btrim|host|field|find_in_set|found_rows|sleep"
    r"|last_insert_id|connection_id|row_count|sysdate|curdate|curtime|from_unixtime|weekday|timediff|isnull"
    r"|bin_to_uuid|crc32|digest|gen_random_uuid|all|any|some|to[A-Z]\w+|formatreadable\w+|uniq\w*|today"
)
_SQLITE_ESCAPES = frozenset({"writefile", "edit", "load_extension", "fts3_tokenizer"})


def sort_query(code: str, dialect: Dialect) -> tuple[Sort, str]:
    for pattern, respelling in _RESPELLINGS:
        code = pattern.sub(respelling, code)
    try:
        tree = sqlglot.parse_one(code.replace(UNKNOWN, _UNKNOWN_NAME), read=dialect)
        sort, subject = _sort(tree, dialect)
    except (SqlglotError, RecursionError, ValueError, TypeError, AttributeError, IndexError):
        return Sort.UNKNOWN, ""
    table = subject.this if isinstance(subject.this, exp.Table) else subject.find(exp.Table)
    name = ".".join(part.name for part in table.parts) if table else ""
    return sort, name.replace(_UNKNOWN_NAME, "?")


def _sort(tree: exp.Expr, dialect: Dialect) -> tuple[Sort, exp.Expr]:
    """Also returns the part of the tree that names the table."""
    if not isinstance(tree, (exp.Query, exp.Values, *_WRITES)) or _may_call_out(tree, dialect):
        return Sort.UNKNOWN, tree
    if into := tree.find(exp.Into):
        sets_variable = into.find(exp.Parameter) is not None
        if not sets_variable:
            return Sort.SCHEMA_CHANGE, into
    writes = [write for write in tree.find_all(*_WRITES) if not isinstance(write.parent, exp.When)]
    for write in writes:
        if not _is_bounded(write):
            return Sort.UNBOUNDED_WRITE, write
    if not writes:
        return Sort.READ, tree
    return Sort.BOUNDED_WRITE, writes[0].this if isinstance(writes[0].this, exp.Schema) else writes[0]


def _may_call_out(tree: exp.Expr, dialect: Dialect) -> bool:
    for node in tree.find_all(exp.Func, exp.Command, exp.DDL, exp.Drop):
        if isinstance(node, exp.Anonymous):
            if not _is_pure(node.name, dialect) or _is_users_own(node):
                return True
        elif isinstance(node, exp.Command | exp.Create | exp.Drop | exp.NextValueFor):
            return True
    return False


def _is_pure(function: str, dialect: Dialect) -> bool:
    if dialect in ("sqlite", "duckdb"):  # SQL cannot define a function with side effects there
        return function.lower() not in _SQLITE_ESCAPES
    return bool(_PURE_FUNCTION.fullmatch(function if dialect == "clickhouse" else function.lower()))


def _is_users_own(function: exp.Anonymous) -> bool:
    parent = function.parent
    return isinstance(parent, exp.Dot) and parent.expression is function and parent.this.name != "pg_catalog"


def _is_bounded(write: exp.Expr) -> bool:
    if isinstance(write, exp.Insert):
        return not write.args.get("overwrite")
    where = write.args.get("where")
    return not isinstance(write, exp.Merge) and where is not None and narrows(where.this)
