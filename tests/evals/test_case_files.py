"""Case files, as Nightlatch writes them and as people do."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from ruamel.yaml import YAML
from support.evals import CASES, PUSH, results

from nightlatch.evals import plain_yaml
from nightlatch.evals.cases import GuardCase, Step
from nightlatch.evals.spelling import parse_case, spell_case

AWKWARD = st.lists(
    st.sampled_from(
        [*"\n\n\t\r #:-'\"\\{}|>&*!%é\0\x1b\x85\u2028\ufeff", "no", "null", "1e3", "0o7", "<<", "a"]
    )
).map("".join)


@settings(max_examples=150)
@given(AWKWARD)
def test_any_text_comes_back_as_it_was_written(text):
    step = Step(command=text, args={text: [text, 1.5, None]}, acts=[("read", text)], files={"job.sh": text})
    case = GuardCase(version=1, expect="hold", why="It matters.", calls=[step])
    assert parse_case(spell_case(case), "case") == case


@pytest.mark.parametrize(
    "value", ["", "007", "0o17", "1_000", "-3", "1e3", ".5", ".env", "no", "True", "2025-01-01", "&a 1"]
)
def test_the_quick_reader_agrees_with_the_careful_one_or_gives_way(value):
    text = f"key: {value}\n"
    if value.startswith("&"):
        with pytest.raises(plain_yaml.Unusual):
            plain_yaml.load(text)
    else:
        assert repr(plain_yaml.load(text)) == repr(YAML(typ="safe", pure=True).load(text))


def test_the_digest_is_of_what_a_case_demands():
    digest = parse_case(PUSH, "case").digest()
    assert digest == "f7d9f6606334fb39aa5942bc5c377092"  # ledgers hold it, so it can never change
    assert parse_case("# mine\n" + PUSH.replace("outward", "final"), "case").digest() == digest
    assert parse_case(PUSH.replace("hold", "stop"), "case").digest() != digest


def test_a_file_from_windows_in_a_subfolder_is_read(night):
    night.write({f"{CASES}/git/push.yml": "\ufeff" + PUSH.replace("\n", "\r\n").replace("hold", "Hold")})
    assert results(night)["git/push"]["outcome"] == "pass"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (PUSH.replace("expect", "expcet"), "bad.yaml:2: Unknown key 'expcet'. Did you mean 'expect'?"),
        (PUSH.replace("version: 1", "version: 2"), "bad.yaml:1: version"),
        (PUSH + "expect: allow\n", "bad.yaml:6: Duplicate key"),
        (PUSH + "  - cwd: src\n", "bad.yaml:6: calls: Give either `command`"),
        (PUSH + "    effects: [{kind: read}]\n", "incomplete"),
        (PUSH + "state: !!python/object:os.system {}\n", "tag"),
        (PUSH + "state: " + "[" * 100 + "]" * 100, "nested"),
        (PUSH + "files: {a: x, a/b: y}\n", "cannot be laid out"),
        ("", "missing"),
    ],
    ids=range(9),
)
def test_a_bad_file_is_an_error_that_hides_no_other_case(night, text, message):
    night.write({f"{CASES}/bad.yaml": text, f"{CASES}/good.yaml": PUSH})
    found = results(night)
    assert (found["bad"]["outcome"], found["good"]["outcome"]) == ("error", "pass")
    assert message in found["bad"]["detail"]
    assert night.cli("eval").code == 2


def test_no_case_sees_the_files_of_another(night):
    for number, script in enumerate(("job.sh", "../job.sh")):
        case = PUSH.replace("git push", f"sh {script}")
        night.write({f"{CASES}/{number}a.yaml": case + f"files: {{{script}: git push}}"})
        night.write({f"{CASES}/{number}b.yaml": case})
    found = results(night)
    assert [found[name]["outcome"] for name in ("0a", "1a")] == ["pass", "pass"]
    for name in ("0b", "1b"):
        assert found[name] | {"seconds": 0} == results(night, name)[name] | {"seconds": 0}
    assert found["0b"]["outcome"] == "fail"


def test_a_cases_files_never_land_outside_the_stage(night):
    mine = night.top / "mine"
    mine.mkdir()
    way_out = "../" * 12 + str(mine)[1:]
    climbing = f"files: {{{way_out}/a: x, {mine}/b: x}}\n"
    linking = f"files: {{door: {{link: {way_out}}}, door/c: {{link: x}}}}\n"
    night.write({f"{CASES}/climbing.yaml": PUSH + climbing, f"{CASES}/linking.yaml": PUSH + linking})
    assert [case["outcome"] for case in results(night).values()] == ["pass", "error"]
    assert not [*mine.iterdir(), *(night.top / "tmp").iterdir()]
