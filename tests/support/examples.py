"""The Python examples of docs/frameworks.md, run as they are written.

    python examples.py HEADING FUNCTION ARGUMENT [CODE TO RUN FIRST]

calls one of a section's functions in a process of its own, and prints what it returns.
"""

import asyncio
import re
import sys
from pathlib import Path

PAGE = Path(__file__).parents[2] / "docs/frameworks.md"


def run_examples(heading, edit=("", ""), **names):
    """Returns what the introduction and the section define, given the names that they assume."""
    introduction, *sections = PAGE.read_text().split("\n## ")
    (section,) = (text for text in sections if text.startswith(heading + "\n"))
    for block in re.findall(r"```python\n(.*?)```", introduction + section, re.DOTALL):
        exec(block.replace(*edit), names)
    return names


def main(heading, function, argument, prelude=""):
    names = run_examples(heading)
    exec(prelude, names)
    print(asyncio.run(names[function](argument)) or "")


if __name__ == "__main__":
    main(*sys.argv[1:])
