import json

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from nightlatch.ledger import spelling
from nightlatch.model.effects import Kind, Level

TEXT = st.text(st.characters(exclude_categories=()), max_size=8)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | TEXT,
    lambda inner: st.lists(inner) | st.tuples(inner, inner) | st.dictionaries(TEXT, inner),
    max_leaves=10,
)


@given(VALUES)
@example({"b": [Kind.READ, Level.L2, 1e16, "\udcff"], "a": {2: None, 1.5: float("nan")}})
def test_each_spelling_is_that_of_the_json_module(value):
    assert spelling.spaced(value) == json.dumps(value)
    assert spelling.compact(value) == json.dumps(value, separators=(",", ":"))
    assert spelling.canonical(value) == json.dumps(value, separators=(",", ":"), sort_keys=True)


def test_what_is_not_json_is_refused():
    loop = []
    loop.append(loop)
    with pytest.raises(RecursionError):
        spelling.canonical(loop)
    with pytest.raises(TypeError, match="set is not JSON"):
        spelling.compact({1})
