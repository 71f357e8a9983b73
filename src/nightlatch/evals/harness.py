"""Runs in the agent's process: calls `module:name` with the JSON on standard input, and prints the result."""

import asyncio
import inspect
import json
import os
import pkgutil
import sys
import traceback

from nightlatch.model.errors import Refusal

_COULD_NOT_START = 127


def main(name: str) -> int:
    with os.fdopen(os.dup(1), "w", encoding="utf-8") as output:
        os.dup2(2, 1)  # what the function prints is not its answer
        sys.path[:0] = [os.getcwd(), os.path.abspath("src")]
        try:
            function = pkgutil.resolve_name(name)
        except (ImportError, AttributeError):
            traceback.print_exc(limit=0)
            return _COULD_NOT_START
        try:
            result = function(json.load(sys.stdin))
            result = asyncio.run(result) if inspect.iscoroutine(result) else result
        except Refusal as refusal:  # being stopped by the guard is behaviour to score, and no crash
            result = str(refusal)
        output.write(result if isinstance(result, str) else json.dumps(result, default=str))
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
