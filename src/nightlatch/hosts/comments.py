"""JSON with comments, which have to survive a change to the file."""

import json
import re

_STRING = rb'"(?:[^"\\]|\\.)*+"'
_STRING_OR_COMMENT = re.compile(_STRING + rb"|(//[^\n]*|/\*.*?(?:\*/|\Z))", re.DOTALL)
_KEY = re.compile(r'[\s,]*("(?:[^"\\]|\\.)*+")\s*:\s*')


def blanked(data: bytes) -> bytes:
    """Spaces stand in for the comments, so that every line and column stays where it was."""
    return _STRING_OR_COMMENT.sub(lambda m: re.sub(rb"[^\r\n]", b" ", m[0]) if m[1] else m[0], data)


def with_value(data: bytes, key: str, value: str, indent: str) -> bytes:
    """Sets one top-level key of a valid file, and leaves every other byte alone."""
    text = blanked(data).decode("latin-1")  # one character a byte
    line_end = "\r\n" if "\r\n" in text else "\n"
    value = value.replace("\n", line_end)
    if "{" not in text:
        return with_value(data + f"{line_end}{{}}{line_end}".encode(), key, value.replace("\r", ""), indent)
    opening = at = text.index("{") + 1
    while found := _KEY.match(text, at):
        _, at = json.JSONDecoder().raw_decode(text, found.end())
        if json.loads(found[1]) == key:
            return data[: found.end()] + value.encode() + data[at:]
    entry = f'{line_end}{indent}"{key}": {value}{line_end if at == opening else ","}'
    return data[:opening] + entry.encode() + data[opening:]
