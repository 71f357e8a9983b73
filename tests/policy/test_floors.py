import pytest
from support.policies import policy

from nightlatch.policy.floors import lowered_floors
from nightlatch.policy.markdown import describe

OLD = """
extends: strict
irreversible: deny
rules:
  - {id: never, tool: [wire, swap], level: forbidden}
  - {id: big, tool: refund, when: args.amount > 100, level: L3}
  - {id: free, tool: mail, level: L3}
limits: [{id: cap, tool: refund, sum: args.amount, total: 100, window: 2h}]
templates: [{id: texts, tool: mail, argument: body, texts: [Hello, Bye]}]
agents: {clerk: {tools: [refund], advise_only: true}}
databases: {live: {url_env: LIVE, kind: production}}
thresholds: {files_per_call: 5}
budget: {calls: 9}
sensitive: [exports/**]
floors: [big, cap, texts, git.push, agents, databases, thresholds, budget, sensitive, extends, irreversible]
"""


WALLS = """
confinement: {required: true, default_hosts: false, hidden: [data], hosts: [a.test], writable: [out]}
mcp: {trust_annotations: [shop]}
floors: [confinement, mcp]
"""


@pytest.mark.parametrize(
    ("before", "replacement", "named"),
    [
        ("required: true, ", "", ["confinement"]),
        ("default_hosts: false, ", "", ["confinement"]),
        ("hidden: [data], ", "", ["confinement"]),
        ("[a.test]", "[a.test, b.test]", ["confinement"]),
        ("[out]", "[out, more]", ["confinement"]),
        *(("[out]", f"[out], {key}: [x]", ["confinement"]) for key in ("readable", "env", "downloads")),
        ("[out]", "[out], ports: [5432]", ["confinement"]),
        ("[shop]", "[shop, mail]", ["mcp"]),
        (" hosts: [a.test], writable", " downloads: [a.test], readable", []),
        ("mcp: {trust_annotations: [shop]}", "", []),
    ],
)
def test_confinement_and_trusted_servers_can_be_floors(before, replacement, named):
    lowered = lowered_floors(policy(WALLS), policy(WALLS.replace(before, replacement)))
    assert [sentence.split("`")[1] for sentence in lowered] == named


def test_confinement_and_trusted_servers_are_among_the_gates_shown():
    shown = describe(policy(WALLS))
    assert all(
        word in shown for word in ("does not start", "no host", "`data`", "`a.test`", "`out`", "`shop`")
    )


def after(before, replacement):
    assert before in OLD
    return lowered_floors(policy(OLD), policy(OLD.replace(before, replacement)))


@pytest.mark.parametrize(
    ("before", "replacement", "named"),
    [
        ("level: forbidden", "level: L3", "`never`"),
        ("[wire, swap]", "[wire]", "`never`"),
        ("[wire, swap]", "[wire, swap], when: 'false'", "`never`"),
        ("amount > 100", "amount > 900", "`big`"),
        ("100, level: L3", "100, level: L2", "`big`"),
        ("floors: [big, ", "floors: [", "`big` is no longer"),
        ("total: 100", "total: 101", "`cap`"),
        ("window: 2h", "window: 1h", "`cap`"),
        ("window: 2h", "window: 2h, per: args.order", "`cap`"),
        ("[Hello, Bye]", "[Hello, Bye, '{any}']", "`texts`"),
        ("Bye]}", "Bye]}, {id: more, tool: mail, argument: body, texts: Hi}", "`texts`"),
        ("tool: mail, level: L3", "overrides: git.push, level: L1", "`git.push`"),
        ("tool: mail, level: L3", "overrides: strict.run, level: L1", "`extends`"),
        ("advise_only: true}", "advise_only: true}, other: {}", "`agents`"),
        ("kind: production", "kind: development", "`databases`"),
        ("files_per_call: 5", "files_per_call: 6", "`thresholds`"),
        ("budget: {calls: 9}", "", "`budget`"),
        ("[exports/**]", "[]", "`sensitive`"),
        ("extends: strict", "", "`extends`"),
        ("irreversible: deny", "", "`irreversible`"),
        ("extends: strict", "extends: strict\nmode: observe", "Observe mode"),
    ],
)
def test_weakening_is_reported(before, replacement, named):
    assert any(named in sentence for sentence in after(before, replacement))


@pytest.mark.parametrize(
    ("before", "replacement"),
    [
        ("", ""),
        ("id: never, tool: [wire, swap]", "id: renamed, why: No., tool: [swap, wire, more]"),
        ("when: args.amount > 100, level: L3", "level: forbidden"),
        ("total: 100, window: 2h", "total: 50, per_call: 5, window: 3h"),
        ("tool: mail, level: L3", "tool: mail, level: L0"),
        ("[Hello, Bye]", "[Hello]"),
        ("[exports/**]", "[exports/**, more]"),
    ],
)
def test_tightening_or_changing_what_is_no_floor_is_free(before, replacement):
    assert after(before, replacement) == []


CAPS = """
floors: [small, night]
rules:
  - {id: small, tool: pay_*, when: args.amount < 100, level: L2}
  - {id: night, overrides: git.push, when: '"night" in effect.argv', level: L2}
  - {id: friends, tool: pay_ann, level: L2}
"""


@pytest.mark.parametrize(
    ("rule", "named"),
    [
        ("tool: pay_bob, level: L0", ["small"]),
        ("tool: p*, when: args.amount < 900, level: L2", ["small"]),
        ("""when: 'tool == "pay_bob"', level: L2""", ["small"]),
        ("overrides: tool.unknown, level: L2", ["small"]),
        ("overrides: git.push, level: L2", ["night"]),
        ("tool: pay_bob, level: L3", []),
        ("tool: pay_bob, output: untrusted", []),
        ("tool: [lookup_*, pay], level: L0", []),
        ("program: acme, level: L1", []),
    ],
)
def test_a_new_rule_cannot_let_run_what_a_floor_leaves_out(rule, named):
    lowered = lowered_floors(policy(CAPS), policy(f"{CAPS}  - {{id: more, {rule}}}"))
    assert [sentence.split("`")[1] for sentence in lowered] == named


@pytest.mark.parametrize(("program", "is_lowered"), [("acme", True), ("other", False)])
def test_nor_can_a_description_of_its_program(program, is_lowered):
    text = """floors: [a]\nrules: [{id: a, program: acme, when: '"lint" in effect.argv', level: L1}]\n"""
    described = policy(f"{text}programs: {{{program}: {{read: [deploy]}}}}")
    assert bool(lowered_floors(policy(text), described)) == is_lowered


def test_the_same_total_over_a_week_is_stricter_than_over_a_day():
    day, week = (
        policy(f"floors: [cap]\nlimits: [{{id: cap, tool: pay, total: 9, window: {window}}}]")
        for window in ("day", "week")
    )
    assert (len(lowered_floors(day, week)), len(lowered_floors(week, day))) == (0, 1)


FED = """
rules:
  - {id: inbox, tool: [inbox, chat], level: L0, output: untrusted}
  - {id: people, tool: people, level: L0, output: sensitive}
  - {id: mail, tool: mail, when: '!("to" in untrusted)', level: L2}
  - {id: red, tool: refund, when: tainted, level: forbidden}
sensitive: [exports]
floors: [mail, sensitive]
"""


@pytest.mark.parametrize(
    ("before", "replacement", "named"),
    [
        (", output: untrusted", "", ["mail"]),
        ("[inbox, chat]", "inbox", ["mail"]),
        ("output: untrusted", "output: untrusted, when: has(args.id)", ["mail"]),
        (", output: sensitive", "", ["red", "sensitive"]),
        ("[exports]", "[]", ["red", "sensitive"]),
        ("id: inbox", "id: renamed", []),
        ("[inbox, chat]", "[in*, chat]", []),
        ("[inbox, chat]", "[in*, cat*]", ["mail"]),
        ("[inbox, chat]", "[inbox, chat, wiki]", []),
    ],
)
def test_a_condition_about_the_run_keeps_the_marks_that_feed_it(before, replacement, named):
    lowered = lowered_floors(policy(FED), policy(FED.replace(before, replacement)))
    assert [sentence.split("`")[1] for sentence in lowered] == named


@pytest.mark.parametrize(
    ("before", "later", "is_lowered"),
    [
        ("day", "25h", False),
        ("day", "24h", True),
        ("week", "8d", False),
        ("week", "7d", True),
        ("run", "30d", True),
    ],
)
def test_a_rolling_window_may_replace_a_calendar_one_that_it_always_spans(before, later, is_lowered):
    old, new = (policy(f"limits: [{{id: a, total: 1, window: {it}}}]\nfloors: [a]") for it in (before, later))
    assert bool(lowered_floors(old, new)) is is_lowered


ACME = "{read: [status], send: [deploy], aliases: acm}"


@pytest.mark.parametrize(
    "guard",
    [
        "rules: [{id: a, effect: send, level: forbidden}]",
        "rules: [{id: a, effect: 'acm*.send', level: forbidden}]",
        "floors: [a]\nrules: [{id: a, program: 'acm*', effect: send, level: L3}]",
        "floors: [a]\nlimits: [{id: a, effect: send, total: 1, window: day}]",
        "floors: [acme.send]",
    ],
)
@pytest.mark.parametrize(
    ("edited", "is_lowered"),
    [
        ("{read: [status, deploy], aliases: acm}", True),
        ("{read: [status], send: [deploy], dry_run: [deploy], aliases: acm}", True),
        ("{read: [status], data: [deploy], aliases: acm}", True),
        ("{read: [status, list], send: [deploy, ship], aliases: acm}", False),
        ("{send: [deploy], aliases: acm, examples: {L3: acme deploy}}", False),
        (ACME + ", other: {read: [deploy]}", False),
    ],
)
def test_a_program_cannot_be_described_out_of_a_floor_or_a_red_line(guard, edited, is_lowered):
    old, new = (policy(f"{guard}\nprograms: {{acme: {entry}}}") for entry in (ACME, edited))
    assert bool(lowered_floors(old, new)) == is_lowered


@pytest.mark.parametrize(
    ("selector", "before", "is_lowered"),
    [
        ("program: acme", ACME, False),
        ("tool: wire", ACME, False),
        ("effect: delete", ACME, False),
        ("effect: send, program: curl", ACME, False),
        ("when: '\"deploy\" in effect.argv'", ACME, False),
        ("when: 'effect.kind == \"send\"'", ACME, True),
        ("program: terraform", "{wraps: ['exec <script>']}", True),
    ],
)
def test_only_a_red_line_that_rests_on_the_description_keeps_it(selector, before, is_lowered):
    rule = f"rules: [{{id: a, {selector}, level: forbidden}}]"
    old, new = (policy(f"{rule}\nprograms: {{acme: {entry}}}") for entry in (before, "{otherwise: read}"))
    assert bool(lowered_floors(old, new)) == is_lowered


@pytest.mark.parametrize(("floors", "action"), [("", "destroy_backups"), ("floors: [databases]", "data")])
def test_nor_out_of_a_built_in_one(floors, action):
    old, grown, new = (
        policy(f"{floors}\nprograms: {{acme: {{{entry}}}}}")
        for entry in (f"{action}: prune", f"{action}: prune, read: list", "read: prune")
    )
    assert (len(lowered_floors(old, grown)), len(lowered_floors(old, new))) == (0, 1)
