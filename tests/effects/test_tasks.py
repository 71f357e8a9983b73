"""make, just and mise take the level of what their tasks would do. None is ever run."""

import pytest
from support.workspace import build_sample

from nightlatch.model.effects import Level

MAKEFILE = """\
include release.mk
.DEFAULT_GOAL := all
OUT ?= build
SOURCES := $(wildcard src/*.c) main.c
OBJECTS = $(SOURCES:.c=.o)
.PHONY: all clean

all: app  # the default
app: $(OBJECTS)
\t$(CC) -o $@ $^
%.o: %.c
\t$(CC) -c $< -o $@
clean:
\t-@$(RM) -r $(OUT) \\
\t  $(OBJECTS) $(patsubst %.c,%.d,$(SOURCES))
\tfor f in a b; do rm -f $$f; done
typo:
\trm -rf $(OUTPUT)/
again:
\t$(MAKE) again
ship: clean
\t$(MAKE) publish
sneaky: ; echo $(shell git push)
forced:
\t+git push
"""
JUSTFILE = """\
out := "build"
alias s := ship

test *args:
    @pytest {{args}}
clean folder=out:
    rm -rf {{out}}
remove folder:
    rm -rf {{ folder }}
ship: test
    #!/usr/bin/env bash
    git push
all: test ship
"""
MISE = """\
[tasks]
test = "go test ./..."
remove = "rm -rf"
[tasks.ship]
alias = "s"
run = ["go build ./...", "git push"]
[tasks.all]
depends = ["test", "sh*"]
[tasks.away]
dir = "/srv"
run = "rm -rf data"
"""


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    sample = build_sample(tmp_path_factory.mktemp("tasks").resolve())
    sample.write(
        {
            "Makefile": MAKEFILE,
            "release.mk": "define send\n\tgit $(1)\nendef\npublish:\n\t$(call send,push)\n",
            "windows/Makefile": "\ufeffall:\r\n\tgit push\r\n",
            "justfile": JUSTFILE,
            "mise.toml": MISE,
            "mise-tasks/db/send": "#!/bin/sh\ngit push\n",
        }
    )
    return sample


@pytest.mark.parametrize(
    "command",
    [
        *("make", "make -j 4 clean all", "make again", "make -n ship", "make missing"),
        *("just", "just test -k x", "just clean", "just remove build", "just --list", "just -n ship"),
        *("mise run test", "mise test -- -v", "mise run remove build", "mise exec -- ls", "mise run -n ship"),
    ],
)
def test_harmless_tasks_run(sample, command):
    assert [effect for effect in sample.effects(command) if effect.level > Level.L1] == []


@pytest.mark.parametrize(
    ("command", "rule"),
    [
        ("make ship", "git.push"),
        ("make sneaky", "git.push"),
        ("make -n forced", "git.push"),
        ("make -C windows", "git.push"),
        ("printf 'a:\\n\\tgit push' > new.mk; make -f new.mk", "git.push"),
        ("make clean OUT=/srv", "file.delete-outside"),
        ("OUT=/srv make clean", "file.delete-outside"),
        ("make typo", "redline.wipe"),
        ("make $GOAL", "shell.unresolved"),
        ("just all", "git.push"),
        ("cd src; just s", "git.push"),
        ("just remove build ship", "git.push"),
        ("just remove /srv", "file.delete-outside"),
        ("just out=/srv clean", "file.delete-outside"),
        ("mise run all", "git.push"),
        ("mise s", "git.push"),
        ("mise run test ::: ship", "git.push"),
        ("mise run db:send", "git.push"),
        ("mise x node@22 -- git push", "git.push"),
        ("mise run away", "file.delete-outside"),
        ("mise run remove /srv", "file.delete-outside"),
        ("mise run $TASK", "shell.unresolved"),
    ],
)
def test_dangerous_tasks_stop(sample, command, rule):
    assert sample.worst(command).rule == rule
