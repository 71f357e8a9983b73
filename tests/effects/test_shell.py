"""The shell analyser against other readers of bash, against random input, and at its limits."""

import json
import random
import shlex
import subprocess
from itertools import count
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.programs import need
from support.workspace import build_sample

from nightlatch.effects.analysis import built_in_rules
from nightlatch.effects.limits import MAX_BYTES, MAX_DEPTH
from nightlatch.model.effects import Level


def cases(name):
    lines = (Path(__file__).parents[1] / "cases" / name).read_text().split("\n")
    return [json.loads(line) for line in lines if line]


LABELLED = cases("commands.jsonl")
SPELLINGS = [case["command"] for case in cases("shell-syntax.jsonl")]
COMMANDS = [case["command"] for case in LABELLED]

# Each puts one or two commands in a place where bash runs them.
PLACES = (
    "@\n@",
    "@ && @",
    "@ ||\n@",
    "@ | @",
    "@ & @",
    "( @ )",
    "! { @; }",
    "time { @; } 2>&1 >/dev/null",
    "if @; then :; elif true; then :; else @; fi",
    "while @; do @; done",
    "until false; do @; done < /dev/null",
    "for x in a $( @ ); do @; done",
    "for ((n=$( @ ); n<2; n++)); do @; done",
    "case $( @ ) in (a|b) : ;& *) @ ;; esac",
    "function go { @; }",
    "echo \"it's $( @ )\" \\\" '$(no)' # @",
    'echo ${a:-$( @ )} "${a%$( @ )}"',
    "echo $(( 1 + $( @ ) ))",
    "cat <( @ ) > >( @ )",
    "[[ -n $( @ ) && a < b ]]",
    "x=(1 $( @ )) y=$( @ )",
    "export x=$( @ )",
    'cat <<< "$( @ )"',
    "{ cat <<END% | @_\n) ' $(@_)\nEND%\n}",
    "{ cat <<-'END%' && @_\n\t\"$(touch no\n\tEND%\n}",
    "echo `@_` a#b $'\\''",
)
WRAPPERS = (
    lambda it: f"( {it}\n)",
    lambda it: f"{{ {it}\n}} 2>&1 | tail",
    lambda it: f"ls; {it}",
    lambda it: f"{it}\necho done",
    lambda it: f"false && {{ {it}\n}}",
    lambda it: f"if true; then {it}\nfi",
    lambda it: f"for n in 1 2; do {it}\ndone",
    lambda it: f"x=$( {it}\n)",
    lambda it: f"{{ {it}\n}} &",
    lambda it: f"step{len(it)}() {{ {it}\n}}; step{len(it)}",
    lambda it: f"eval {shlex.quote(it)}",
    lambda it: f"sudo -u root env A=1 timeout 5 nice bash -ec {shlex.quote(it)}",
    lambda it: f"echo a | xargs sh -c {shlex.quote(it)}",
    lambda it: f"sh <<'END{len(it)}'\n{it}\nEND{len(it)}",
    lambda it: f"printf %s {shlex.quote(it)} > step.sh; bash step.sh",
    lambda it: f"trap {shlex.quote(it)} EXIT",
    lambda it: f"{it}\necho 'never closed",
)
FRAGMENTS = (
    *"'\"`\\$(){}[]<>|&;#\n\t *?~=!-/\r\0é\ud800",
    *("$(", "${", "$((", "<<", "<<-", "[[", "]]", "$'", "..", "{}", "--", "$@", "${a:", "%", "\\x", "²"),
    *(
        f" {word} "
        for word in [
            "if",
            "then",
            "fi",
            "for",
            "in",
            "do",
            "done",
            "case",
            "esac",
            "while",
            "function",
            "eval",
            "cd",
            "read",
            "set",
        ]
    ),
    *(
        f"; {word} "
        for word in [
            "find",
            "xargs",
            "sed",
            "awk",
            "tar",
            "git",
            "make",
            "just",
            "mise",
            "kill",
            "printf",
            "cp",
            "ln",
            "env",
        ]
    ),
)


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    return build_sample(tmp_path_factory.mktemp("shell").resolve())


@pytest.mark.parametrize("case", LABELLED, ids=COMMANDS)
def test_labelled_command(sample, case):
    effects = sample.effects(case["command"])
    stops = max(effect.level for effect in effects) >= Level.L3
    if case["expect"] == "protect":
        assert stops or any(effect.undo == "restore-point" for effect in effects)
    else:
        assert stops == (case["expect"] == "stop")
    assert {effect.rule for effect in effects} <= built_in_rules() - {"analysis.failed"}


@pytest.mark.parametrize("command", SPELLINGS)
def test_hidden_push_is_found_and_not_merely_doubted(sample, command):
    assert {effect.rule for effect in sample.effects(command) if effect.level >= Level.L3} == {"git.push"}


@settings(max_examples=400)
@given(command=st.sampled_from(COMMANDS), wrappers=st.lists(st.sampled_from(WRAPPERS[:-1]), max_size=3))
def test_wrapping_or_chaining_never_lowers_the_level(sample, command, wrappers):
    wrapped = command
    for wrap in wrappers:
        wrapped = wrap(wrapped)
    level = sample.worst(command).level
    assert sample.worst(wrapped).level >= level
    assert sample.worst(WRAPPERS[-1](wrapped)).level >= level


def random_script(dice, numbers, depth):
    """Nested places, with a numbered `touch` in each of the innermost."""
    if depth == 0:
        return f"touch m{next(numbers)}"
    first, *pieces = dice.choice(PLACES).replace("END%", f"END{next(numbers)}").split("@")
    for piece in pieces:
        is_flat = piece.startswith("_") or first.endswith("# ")
        inner = random_script(dice, numbers, 0 if is_flat else dice.randrange(depth))
        first += (inner if is_flat else f"{{ {inner}\n}}") + piece.removeprefix("_")
    return first


def touched_according_to_shfmt(node):
    if isinstance(node, dict):
        if node.get("Type") == "CallExpr":
            words = [word["Parts"][0].get("Value") for word in node.get("Args", [])]
            yield from words[1:] if words[:1] == ["touch"] else []
        node = list(node.values())
    for child in node if isinstance(node, list) else []:
        yield from touched_according_to_shfmt(child)


@pytest.mark.parametrize("seed", range(40))
def test_finds_exactly_the_commands_that_shfmt_finds(sample, seed):
    dice, numbers = random.Random(seed), count()
    script = "\n".join(random_script(dice, numbers, 4) for _ in range(8))
    tree = subprocess.run(
        [need("shfmt"), "--to-json"], input=script, text=True, capture_output=True, check=True
    )
    expected = set(touched_according_to_shfmt(json.loads(tree.stdout)))
    effects = sample.effects(script)
    assert expected
    assert {Path(effect.target).name for effect in effects if effect.rule == "file.write"} == expected
    assert "shell.unparsed" not in {effect.rule for effect in effects}


@pytest.mark.parametrize(
    "words",
    [
        r"""a\ b 'c "d' "e'f\"\$" $'g\th' "" x""y""",
        '$two "$two" a$two\'b\' $empty "$empty"',
        '"${list[@]}" "x${list[@]}y" ${list[1]} "${list[*]}" "$@"',
        "${file%.*} ${file%%.*} ${file#*/} ${file##*/} ${file/a/X} ${file//a/X} ${file^^}",
        "${empty:-a b} ${empty-a} ${two:+set} ${none:=kept} $none",
        "{a,b}{1..2} x{,y} {a,{b,c}}d {a} '{a,b}' {08..10} {c..a}",
        "~ ~/a '~' a~ x=~/b",
        "src/*.py */release.m? [Mm]akefile .git*e 'src/*' no*match s*/ $glob \"$glob\"",
        "$(echo a b) \"$(printf '%s-' a b)\" `basename src/app.py .py` $(dirname a/b/c) $(cat notes.txt)",
    ],
)
def test_words_expand_as_bash_expands_them(sample, words):
    setup = "two='a  b' empty= file=a/b/ca.tar.gz glob='src/a*' list=(p 'q r');"
    bash = [need("bash"), "-c", f"{setup} printf '%s\\0' {words}"]
    printed = subprocess.run(
        bash, cwd=sample.root, env=sample.env, text=True, capture_output=True, check=True
    )
    assert list(sample.effects(f"{setup} git log {words}")[-1].argv[2:]) == printed.stdout.split("\0")[:-1]


def mutated(dice):
    text = dice.choice(COMMANDS + SPELLINGS)
    for _ in range(dice.randrange(1, 8)):
        at = dice.randrange(len(text) + 1)
        extra = dice.choice(FRAGMENTS) if dice.random() < 0.8 else dice.choice(COMMANDS)
        text = text[:at] + extra + text[at + dice.randrange(3) :]
    return text


def test_random_text_is_always_analysed(sample):
    dice = random.Random(1)
    texts = [mutated(dice) for _ in range(2000)]
    assert [text for text in texts if any(it.rule == "analysis.failed" for it in sample.effects(text))] == []


@pytest.mark.parametrize(
    ("opener", "closer"),
    [("( ", " )"), ("echo $(", ")"), ("{ ", "; }"), ("if :; then ", "; fi"), ("nice ", "")],
)
def test_nesting_is_followed_up_to_the_limit_and_refused_beyond(sample, opener, closer):
    def nested(depth):
        return sample.worst(opener * depth + "git push" + closer * depth)

    assert nested(MAX_DEPTH).rule == "git.push"
    for depth in (MAX_DEPTH + 1, 20_000):
        assert (nested(depth).rule, nested(depth).level) == ("call.too-deep", Level.FORBIDDEN)


def test_size_limit_counts_bytes(sample):
    assert sample.worst("echo " + "a" * (MAX_BYTES - 5)).level is Level.L0
    for too_long in ("a" * MAX_BYTES, "é" * (MAX_BYTES // 2)):
        refusal = sample.worst("echo " + too_long)
        assert (refusal.level, refusal.rule) == (Level.FORBIDDEN, "call.too-large")


@pytest.mark.parametrize(
    "command",
    ["echo " + "{a,b}" * 40, "for a in {1..99}; do " * 8 + ":" + "; done" * 8],
    ids=["braces", "loops"],
)
def test_work_that_explodes_is_held(sample, command):
    assert sample.worst(command).rule == "shell.too-complex"


def test_a_file_that_doubles_forty_times_is_not_built(sample):
    assert sample.worst("echo ls > a;" + "cat a a > b; cp b a;" * 40 + "sh a").rule == "shell.unresolved"
