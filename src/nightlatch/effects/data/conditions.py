"""Whether a WHERE clause picks some rows, or only seems to."""

from sqlglot import exp

_ORDERINGS: dict[type[exp.Expr], str] = {
    exp.EQ: "=",
    exp.NEQ: "<>",
    exp.LT: "<",
    exp.LTE: "<=",
    exp.GT: ">",
    exp.GTE: ">=",
}


def narrows(condition: exp.Expr, *, negated: bool = False) -> bool:
    """False for a condition that every row meets, or that does not depend on the row."""
    condition = condition.unnest()
    if isinstance(condition, exp.Not):
        return narrows(condition.this, negated=not negated)
    if isinstance(condition, exp.And | exp.Or):
        parts = list(condition.flatten())
        if isinstance(condition, exp.And) != negated:
            return any(narrows(part, negated=negated) for part in parts)
        return all(narrows(part, negated=negated) for part in parts) and not _cover_everything(parts)
    if isinstance(condition, exp.Exists | exp.In) and (query := condition.find(exp.Select)):
        return negated or _subquery_narrows(condition, query)
    if condition.find(exp.Column) is None:
        return not negated and _is_false(condition)
    return not _is_empty_test(condition, negated != bool(condition.args.get("negate")))


def _subquery_narrows(condition: exp.Expr, query: exp.Select) -> bool:
    where = query.args.get("where")
    if where is not None and narrows(where.this):
        return True
    if isinstance(condition, exp.Exists):
        return False
    write, source = condition.find_ancestor(exp.Update, exp.Delete), query.find(exp.Table)
    is_same_table = write is not None and source is not None and write.this.name == source.name
    return not is_same_table or any(query.args.get(clause) for clause in ("limit", "having", "joins"))


def _is_false(constant: exp.Expr) -> bool:
    if isinstance(constant, exp.EQ) and constant.left.is_int and constant.right.is_int:
        return int(constant.left.to_py()) != int(constant.right.to_py())
    return constant == exp.false() or constant == exp.Literal.number(0)


def _is_empty_test(test: exp.Expr, negated: bool) -> bool:
    """`id = id`, `name LIKE '%'`, and tests that any key passes."""
    if isinstance(test, exp.Between):
        return bool(test.this == test.args["low"] == test.args["high"])
    if isinstance(test, exp.In):
        return test.this in test.expressions
    if not isinstance(test, exp.Binary):
        return False
    left, right = test.left.unnest(), test.right.unnest()
    if left == right:
        return True
    if isinstance(test, exp.Like | exp.ILike):
        return not negated and right.is_string and set(right.name) == {"%"}
    if left.name.lower() not in ("id", "rowid"):
        return False
    if isinstance(test, exp.Is):
        return negated
    if negated or not right.is_int:
        return False
    return isinstance(test, exp.GT | exp.NEQ | exp.GTE) and int(right.to_py()) <= isinstance(test, exp.GTE)


def _cover_everything(alternatives: list[exp.Expr]) -> bool:
    """`a OR NOT a`, `a < 5 OR a >= 5`, `a <> 1 OR a <> 2`."""
    seen: dict[object, set[str]] = {}
    excluded: set[exp.Expr] = set()
    for part in alternatives:
        negated = isinstance(part, exp.Not)
        test = part.this.unnest() if negated else part
        signs = set(_ORDERINGS.get(type(test), "="))
        if negated != bool(test.args.get("negate")):
            signs = set("<=>") - signs
        key = (test.left, test.right) if isinstance(test, exp.Binary) else test
        seen.setdefault(key, set()).update(signs)
        if isinstance(part, exp.NEQ):
            if part.left in excluded:
                return True
            excluded.add(part.left)
    return any(len(signs) == len("<=>") for signs in seen.values())
