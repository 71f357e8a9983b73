"""Reads a table's definition from PostgreSQL's catalogue."""

from .postgres_values import reader
from .schema import Reference, Table, on_every_change
from .session import Session

_KINDS = {"v": "is a view", "m": "is a materialised view", "f": "is a foreign table"}
_ACTIONS = {"c": "CASCADE", "n": "SET NULL", "d": "SET DEFAULT", "a": "NO ACTION", "r": "RESTRICT"}


def _name(oid: str) -> str:
    return f"(pg_identify_object('pg_class'::regclass, {oid}, 0)).identity"


def _columns(oid: str, numbers: str) -> str:
    return f"""ARRAY(SELECT attname::text FROM unnest({numbers}) WITH ORDINALITY AS u(number, place)
                     JOIN pg_attribute ON attrelid = {oid} AND attnum = number ORDER BY place)"""


_PARTITIONS = "SELECT relid::oid FROM pg_partition_tree($1::oid) WHERE level > 0"
_TABLE = f"SELECT oid, {_name('oid')}, relkind::text FROM pg_class WHERE oid = to_regclass($1)"
_BASE_TYPE = """(WITH RECURSIVE below(type) AS (
                     SELECT atttypid UNION SELECT typbasetype FROM pg_type JOIN below ON oid = type)
                 SELECT oid FROM pg_type JOIN below ON oid = type WHERE typbasetype = 0)"""
_COLUMNS = f"""SELECT attname, format_type(atttypid, atttypmod), attgenerated <> '', attnum, {_BASE_TYPE}
               FROM pg_attribute WHERE attrelid = $1::oid AND attnum > 0 AND NOT attisdropped
               ORDER BY attnum"""
_KEY = f"""SELECT {_columns("indrelid", "(indkey::int2[])[0:indnkeyatts - 1]")} FROM pg_index
           WHERE indrelid = $1::oid AND indisunique AND indisvalid AND indpred IS NULL AND indexprs IS NULL
             AND (indisprimary OR NOT EXISTS (
                 SELECT FROM pg_attribute
                 WHERE attrelid = indrelid AND attnum = ANY(indkey) AND NOT attnotnull))
           ORDER BY indisprimary DESC, indexrelid LIMIT 1"""
# confdelsetcols is read through JSON because servers before 15 do not have it.
_CLEARED = "translate(to_jsonb(c) ->> 'confdelsetcols', '[]', '{}')::int2[]"
_REFERENCES = f"""SELECT {_name("conrelid")}, {_columns("conrelid", "conkey")},
                         {_name("confrelid")}, {_columns("confrelid", "confkey")},
                         confdeltype::text, confupdtype::text, {_columns("conrelid", _CLEARED)}
                  FROM pg_constraint AS c
                  WHERE contype = 'f' AND $1::oid IN (conrelid, confrelid) AND conparentid = 0 ORDER BY oid"""
_REACTIONS = f"""SELECT event, 'trigger ' || tgname
                 FROM pg_trigger, (VALUES (4, 'insert'), (8, 'delete'), (16, 'update')) AS e(bit, event)
                 WHERE (tgrelid = $1::oid OR tgrelid IN ({_PARTITIONS}))
                   AND NOT tgisinternal AND tgenabled <> 'D' AND tgtype & bit <> 0
                 UNION ALL
                 SELECT event, 'rule ' || rulename
                 FROM pg_rewrite, (VALUES ('2', 'update'), ('3', 'insert'), ('4', 'delete')) AS e(code, event)
                 WHERE ev_class = $1::oid AND ev_type::text = code"""
_OBSTACLE = f"""SELECT CASE
    WHEN row_security_active(oid) THEN 'has row security, which may hide rows that change'
    WHEN relispartition THEN 'is a partition; name the table that it belongs to'
    WHEN relkind = 'r' AND EXISTS (SELECT FROM pg_inherits WHERE inhparent = $1::oid)
        THEN 'has tables that inherit from it'
    WHEN EXISTS (SELECT FROM pg_constraint WHERE conparentid = 0 AND confrelid IN ({_PARTITIONS}))
        THEN 'has a partition with foreign keys of its own'
    WHEN relnamespace = 'pg_catalog'::regnamespace THEN 'is a system table'
    END FROM pg_class WHERE oid = $1::oid"""


def describe(session: Session, name: str) -> Table | None:
    found = session.run(_TABLE, [name]).rows
    if not found:
        return None
    oid, sql, kind = found[0]
    columns = session.run(_COLUMNS, [oid]).rows
    keys = session.run(_KEY, [oid]).rows
    references = [
        Reference(
            child, (*own,), parent, (*targets,), _ACTIONS[delete], _ACTIONS[update], (*(cleared or own),)
        )
        for child, own, parent, targets, delete, update, cleared in session.run(_REFERENCES, [oid]).rows
    ]
    obstacles = {
        event: f"has the {event} {reaction}, whose effects cannot be saved"
        for event, reaction in session.run(_REACTIONS, [oid]).rows
    }
    if obstacle := _KINDS.get(kind) or session.run(_OBSTACLE, [oid]).rows[0][0]:
        obstacles = on_every_change(obstacle)
    return Table(
        sql.removeprefix("public."),
        sql,
        types={column: declared for column, declared, *_ in columns},
        key=tuple(keys[0][0]) if keys else (),
        generated=frozenset(column for column, _, generated, *_ in columns if generated),
        parents=tuple(reference for reference in references if reference.child == sql),
        children=tuple(reference for reference in references if reference.parent == sql),
        obstacles=obstacles,
        readers={column: reader(base_type) for column, *_, base_type in columns},
        places={f"{oid}.{number}": column for column, _, _, number, _ in columns},
    )
