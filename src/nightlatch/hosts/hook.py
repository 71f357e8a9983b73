"""The script that installed hooks run: `python -IS hook.py HOST WORKSPACE STATE`.

Its path and arguments stand in users' settings, so they never change. Python compiles a script on every
run but caches a module, so the work is in `client`, imported without the packages above it.
"""

import sys

if __name__ == "__main__":
    sys.path.append(__file__.removesuffix("/hook.py"))
    __import__("client").main(*sys.argv[1:])
