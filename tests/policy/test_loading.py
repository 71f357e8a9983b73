import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.policies import policy

from nightlatch.model.errors import NightlatchError
from nightlatch.policy.loading import STARTER, json_schema, parse_policy, read_policy_text
from nightlatch.policy.markdown import describe

FULL_STARTER = re.sub(r"(?m)^# (?=[a-z]+:|  +(?:- )?\w+: )", "", STARTER)


def test_the_starter_changes_no_default_and_its_examples_load():
    assert parse_policy(STARTER, "starter") == policy()
    full = parse_policy(FULL_STARTER, "starter")
    assert [rule.id for rule in full.rules] == ["lookups", "refunds", "no-terraform"]
    assert (full.mode, full.limits[0].window, list(full.databases)) == ("observe", 3600, ["dev"])


def test_the_examples_in_the_manual_load():
    page = (Path(__file__).parents[2] / "docs/policy.md").read_text()
    examples = re.findall(r"```yaml\n(?:version: 1\n)?(.*?)```", page, re.DOTALL)
    assert len(examples) > 5
    assert all(policy(example) != policy() for example in examples)


@pytest.mark.parametrize(
    ("start", "line_end"), [("\ufeff", "\n"), ("", "\r\n"), ("\ufeff", "\r\n"), ("", "\r")]
)
def test_a_bom_or_other_line_ends_change_nothing(tmp_path, start, line_end):
    text = start + FULL_STARTER.replace("\n", line_end)
    (tmp_path / "p.yaml").write_bytes(text.encode())
    assert read_policy_text(tmp_path / "p.yaml") == FULL_STARTER
    assert parse_policy(text, "p") == parse_policy(FULL_STARTER, "p")


def test_an_unreadable_file_names_the_cause(tmp_path):
    with pytest.raises(NightlatchError, match="No such file"):
        read_policy_text(tmp_path / "p.yaml")
    (tmp_path / "p.yaml").write_text("version: 1", encoding="utf-16")
    with pytest.raises(NightlatchError, match="Save the file as UTF-8"):
        read_policy_text(tmp_path / "p.yaml")


RULE = "rules:\n- id: a\n  tool: t\n  level: L2\n"
LIMIT = "limits:\n- id: a\n  tool: t\n"


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        (RULE + "  when: args.all == True", 6, "Did you mean 'true'?"),
        (RULE + "  when: len(args.to) < 3", 6, "Did you mean 'size'?"),
        ("limts: []", 2, "Did you mean 'limits'?"),
        (RULE + "  wen: 'true'", 6, "Did you mean 'when'?"),
        ("restore_points:\n  kep: 1d", 3, "Did you mean 'keep'?"),
        ("agents:\n  tools:\n    tool: [a]", 4, "Did you mean 'tools'?"),
        ("programs:\n  frob:\n    raed: list", 4, "Did you mean 'read'?"),
        ("extends: strikt", 2, "Did you mean 'strict'?"),
        (RULE + "  level: L0", 6, "Duplicate key 'level': it is also on line 5"),
        (RULE + "- id: a\n  tool: u\n  level: L0", 6, "Duplicate id 'a'"),
        ("rules:\n- id: a\n  tool: t", 3, "'level' is missing"),
        ("rules:\n- id: a\n  level: L0", 3, "Say what the rule is about"),
        ("rules:\n- id: a\n  tool: t\n  level: L5", 5, "Expected L0"),
        ("rules:\n- id: a\n  tool: t, u\n  level: L3", 4, "as a list"),
        ("rules:\n- id: a\n  tool: []\n  level: L3", 4, "empty"),
        ("rules:\n- id: a\n  tool: \u201ct\u201d\n  level: L3", 4, "Curly quotes"),
        ("rules:\n- id: a\n  tool: Bash\n  level: L3", 4, "called 'shell'"),
        ("rules:\n- id: a\n  program: ./bin/ship\n  level: L3", 4, "without its folder: 'ship'"),
        (RULE + "  when:", 6, "value is missing"),
        (RULE + "  when: args.n = 1", 6, "Compare with =="),
        (RULE + "  when: args.a and args.b", 6, "&&"),
        (RULE + "  when: arg.n > 1", 6, "Did you mean 'args'?"),
        (RULE + "  when: price > 1", 6, "args.price"),
        (RULE + "  when: args.s.startswith('a')", 6, "Did you mean 'startsWith'?"),
        (RULE + "  when: effect.cuont > 1", 6, "Did you mean 'count'?"),
        (RULE + "  when: ! args.dry_run", 6, "in quotes"),
        (RULE + "  when: " + "1+" * 2000 + "1", 6, "longer than"),
        (RULE + "  overrides: git.psuh", 6, "Did you mean 'git.push'?"),
        (RULE + "  effect: delte", 6, "Did you mean 'delete'?"),
        (LIMIT, 3, "needs per_call, total or both"),
        (LIMIT + "  total: 5", 5, "needs a window"),
        (LIMIT + "  total: 5\n  window: 60", 6, "Expected day, week, run"),
        (LIMIT + "  per_call: 2,000", 5, "plain number"),
        (LIMIT + "  per_call: -1", 5, "greater than or equal to 0"),
        (LIMIT + "  per_call: .nan", 5, "finite"),
        (LIMIT + "  per_call: 1\n  when: tainted", 6, "A limit cannot ask about 'tainted'"),
        ("timezone: Europe/Pariss", 2, "Did you mean 'Europe/Paris'?"),
        ("floors: [treshold]", 2, "Did you mean 'thresholds'?"),
        ("restore_points: {max_file: 100}", 2, "with its unit"),
        ("databases:\n  a: {kind: production}", 3, "either url or url_env"),
        ("rules:\n\t- id: a", 3, "not tabs"),
        ("mode: observe\n\0", 3, "Not valid YAML"),
        ("mode: observe\nfreeze: 2026-02-30", 3, "Put it in quotes"),
        ("freeze: 9999-12-31 23:59:59.9999999", 2, "Put it in quotes"),
        ("agents:\n  2026-13-45: {}", 3, "Put it in quotes"),
        ("---\nmode: observe", 2, "another document"),
        ("mode: !!python/name:os.system", 2, "as a tag"),
        ("sensitive: &a [*a]", 2, "nested"),
        ("sensitive: " + "[" * 600, 1, "nested"),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_an_error_names_the_file_the_line_and_the_fix(text, line, words):
    with pytest.raises(NightlatchError) as error:
        policy(text)
    assert str(error.value).startswith(f"nightlatch.yaml:{line}: ")
    assert words in str(error.value)


def test_an_empty_file_is_not_a_policy():
    with pytest.raises(NightlatchError, match="'version' is missing"):
        parse_policy("", "p")


def test_bombs_are_refused_and_plain_aliases_work():
    levels = [f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]" for n in range(1, 12)]
    with pytest.raises(NightlatchError, match="aliases expanded"):
        policy("\n".join(["a0: &a0 x", *levels]))
    with pytest.raises(NightlatchError, match="larger than"):
        policy("#" * 300_000)
    merged = policy("rules:\n- &a {id: a, tool: t, level: L0}\n- {<<: *a, id: b}")
    assert [(rule.id, rule.tool) for rule in merged.rules] == [("a", ("t",)), ("b", ("t",))]


@given(
    st.integers(0, len(FULL_STARTER)), st.integers(0, 9), st.text(":-[]{}&*!|>'\"#%@? \n\t\0a1.", max_size=4)
)
def test_a_damaged_file_loads_or_gets_a_located_error(start, length, inserted):
    try:
        loaded = parse_policy(FULL_STARTER[:start] + inserted + FULL_STARTER[start + length :], "p")
    except NightlatchError as error:
        assert re.match(r"p:\d+: ", str(error))
    else:
        assert describe(loaded).startswith("# Gates in force")


def test_sizes_times_and_switches_as_people_write_them():
    loaded = policy("""
        restore_points: {max_file: 10 MB, max_total: 2GiB, keep: 7 days}
        approvals: {expire: 1h30m}
        freeze: no
        rules:
    """)
    assert dict(loaded.restore_points) == {
        "max_file_bytes": 10**7,
        "max_total_bytes": 2**31,
        "keep_seconds": 604800,
    }
    assert dict(loaded.approvals) == {"expire_seconds": 5400, "veto_seconds": 86400}
    assert (loaded.freeze, loaded.rules) == ("", ())


@pytest.mark.parametrize("url", ["postgresql://me:hunter2@db/app", "postgresql://db/app?password=hunter2"])
def test_a_password_reaches_neither_an_error_nor_the_scene(url):
    with pytest.raises(NightlatchError, match="url_env") as error:
        policy(f"databases: {{a: {{url: '{url}', kind: production}}}}")
    assert "hunter2" not in str(error.value)
    loaded = policy("databases: {a: {url_env: DB, kind: production}}")
    (database,) = loaded.scene("/w", "/s", 0, env={"DB": url}).databases
    assert "db/app" in database.url and "hunter2" not in database.url
    assert loaded.scene("/w", "/s", 0, env={}).databases == ()


def test_the_schema_describes_the_file_as_it_is_written():
    schema = json_schema()
    rule = schema["$defs"]["Rule"]
    assert rule["additionalProperties"] is False
    assert rule["properties"]["level"]["enum"] == ["L0", "L1", "L2", "L3", "forbidden"]
    assert rule["properties"]["tool"]["type"] == ["string", "array"]
    assert schema["$defs"]["RestorePoints"]["properties"]["keep"]["type"] == "string"
    assert schema["required"] == ["version"]


def test_the_description_states_each_gate_and_keeps_text_as_text():
    text = describe(parse_policy(FULL_STARTER, "p"))
    assert "**Observe mode: nothing is being held.**" in text
    assert "`no-terraform`: a call that runs `terraform` is refused" in text
    assert "`args.amount` may reach 500 in one call and 2,000 in any 1 hour" in text
    assert "`exports/**`" in text
    text = describe(policy('rules: [{id: a, when: tool == "`", level: L3, why: "<b>x</b>\\n# y\\e"}]'))
    assert '`` tool == "`" `` is held for a person (L3). \\<b\\>x\\</b\\> # y\n' in text
