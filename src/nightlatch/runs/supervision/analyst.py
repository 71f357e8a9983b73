"""Analyses calls inside a sandbox, where paths, ports and processes are what the agent sees.

Run as `python -IS analyst.py IMPORT_PATH ...`. It reads pickled calls and answers in JSON, so that nothing
which comes out of the sandbox is unpickled.
"""

import json
import pickle
import sys
from dataclasses import asdict


def main() -> None:
    from nightlatch.effects.analysis import analyse

    while True:  # until the guard hangs up
        effects = analyse(*pickle.load(sys.stdin.buffer))
        print(json.dumps([asdict(effect) for effect in effects]), flush=True)


if __name__ == "__main__":
    sys.path[:] = sys.argv[1:]
    main()
