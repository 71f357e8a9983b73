"""Which of the project's files a command runs, directly or through make, npm and shell scripts."""

import json
import posixpath
import re
from collections.abc import Iterable, Iterator

from nightlatch.scoring.files import Snapshot
from nightlatch.scoring.paths import name_of

MAKEFILES = ("GNUmakefile", "makefile", "Makefile")
_TASK_FILES = {
    "just": ("justfile", "Justfile", ".justfile"),
    "task": ("Taskfile.yml", "Taskfile.yaml"),
    "mise": ("mise.toml", ".mise.toml"),
    "rake": ("Rakefile",),
    "invoke": ("tasks.py",),
}
_INTERPRETER = re.compile(
    r"python[\d.]*|(ba|z|da)?sh|node|tsx|ts-node|ruby|perl|php|source|\.|\$\(?\{?\w+\}?\)?"
)
_WRAPPER = re.compile(r"\w+=.*|-.*|\d+\w?|env|exec|time|timeout|uv|poetry|pdm|pipenv|run|npx|if|then|do|!")
_LOADS = ("-c", "-f", "-r", "--config", "--require", "--import", "--test-reporter", "--reporter", "--rcfile")
_PACKAGE_MANAGERS = ("npm", "yarn", "pnpm", "bun")


def scripts_of(commands: Iterable[str], tree: Snapshot) -> tuple[str, ...]:
    """Some of these may not exist, and are pinned as absent: make would prefer a new GNUmakefile."""
    return tuple(sorted(_Search(commands, tree).found))


def text_run_by(commands: Iterable[str], tree: Snapshot) -> str:
    """The commands, the recipes that they reach, and the scripts that they run."""
    search = _Search(commands, tree)
    scripts = (tree.text(path) for path in search.found if name_of(path) not in MAKEFILES)
    return "\n".join([*(script for script, _ in search.followed), *scripts])


class _Search:
    def __init__(self, commands: Iterable[str], tree: Snapshot) -> None:
        self._tree = tree
        self.followed: set[tuple[str, str]] = set()
        self.found: set[str] = set()
        for command in commands:
            self.follow(command, "")

    def follow(self, script: str, folder: str) -> None:
        if (script, folder) in self.followed:
            return
        self.followed.add((script, folder))
        for command in re.split(r"[;&|\n`]|\$\((?!\w+\))", script):
            words = [word.strip("'\"()@") for word in command.replace("$(MAKE)", "make").split()]
            while words and _WRAPPER.fullmatch(words[0]):
                del words[0]
            if words[:1] == ["cd"] and words[1:] and self._is_folder(_join(folder, words[1])):
                folder = _join(folder, words[1])
            elif words:
                self._command(words, folder)

    def _command(self, words: list[str], folder: str) -> None:
        program = posixpath.basename(words[0])
        for path in (_join(folder, word) for word in _executed(words)):
            if path in self._tree.files:
                self.found.add(path)
                if path.endswith(".sh") or re.match(r"#!.*sh\b", self._tree.text(path)):
                    self.follow(self._tree.text(path), folder)
        if program in ("make", "gmake"):
            self._make(words, _join(folder, _value(words, "-C")))
        elif program in _PACKAGE_MANAGERS:
            self._package_scripts(words, _join(folder, _value(words, "--prefix")))
        self.found.update(_join(folder, name) for name in _TASK_FILES.get(program, ()))

    def _make(self, words: list[str], folder: str) -> None:
        paths = {_join(folder, name) for name in (*MAKEFILES, _value(words, "-f")) if name}
        text = "\n".join(map(self._tree.text, sorted(paths)))
        included = " ".join(re.findall(r"^[-s]?include\s+(.*)", text, re.MULTILINE)).split()
        self.found |= paths | {_join(folder, name) for name in included}
        text = "\n".join([text, *(self._tree.text(_join(folder, name)) for name in included)])
        for name, value in re.findall(r"^(\w+)\s*[:?]?=\s*(.*)", text, re.MULTILINE):
            text = text.replace(f"$({name})", value).replace(f"${{{name}}}", value)
        rules = re.findall(r"^(\w[^:=\n]*):(?!=)(.*)((?:\n\t.*)*)", text, re.MULTILINE)
        named = {target for targets, _, _ in rules for target in targets.split()}
        wanted = named.intersection(words[1:]) or set(rules[0][0].split() if rules else ())
        while reached := [rule for rule in rules if wanted.intersection(rule[0].split())]:
            rules = [rule for rule in rules if rule not in reached]
            for _, needs, recipe in reached:
                wanted.update(needs.split())
                self.follow(needs.partition(";")[2] + recipe, folder)

    def _package_scripts(self, words: list[str], folder: str) -> None:
        try:
            scripts = dict(json.loads(self._tree.text(_join(folder, "package.json")))["scripts"])
        except (ValueError, LookupError, TypeError):
            return
        for name in (prefix + word for word in words[1:] for prefix in ("pre", "", "post")):
            self.follow(str(scripts.get(name, "")), folder)

    def _is_folder(self, folder: str) -> bool:
        return not folder or any(path.startswith(f"{folder}/") for path in self._tree.files)


def _executed(words: list[str]) -> Iterator[str]:
    """What is only an argument, as in `mypy app.py`, is the work and not the check."""
    yield words[0]
    yield from filter(None, (_value(words, option) for option in _LOADS if words[0] not in ("grep", "test")))
    if _INTERPRETER.fullmatch(posixpath.basename(words[0])) and "--check" not in words:
        operands = [word for word in words[1:] if not word.startswith("-")]
        if "-m" in words[:3]:
            yield _value(words, "-m").replace(".", "/") + ".py"
        elif operands:
            yield operands[0]


def _value(words: list[str], option: str) -> str:
    spelled = [part for word in words for part in (word.split("=", 1) if word.startswith("--") else [word])]
    return spelled[spelled.index(option) + 1] if option in spelled[:-1] else ""


def _join(folder: str, path: str) -> str:
    joined = posixpath.normpath(posixpath.join(folder, path))
    return "" if joined == "." else joined
