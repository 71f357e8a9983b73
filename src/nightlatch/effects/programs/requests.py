"""Command-line HTTP clients: turns their arguments into requests, and the files at either end."""

import json
import os
import re
import shlex
from urllib.parse import unquote

from nightlatch.effects.http import inspect_request
from nightlatch.effects.inspection import UNKNOWN, Command, Inspector
from nightlatch.effects.programs.actions import perform
from nightlatch.effects.programs.arguments import Arguments, parse
from nightlatch.effects.programs.catalogue import Entry
from nightlatch.effects.programs.files import touch_files

_CURL_DATA = ("-d", "--data", "--data-ascii", "--data-binary", "--data-urlencode", "--json")
_CURL_FORMS = ("-F", "--form")
_CURL_SETTING = re.compile(r"\s*(-{0,2}[\w.-]+)\s*[=:]?\s*(.*)")
_METHOD_OVERRIDE = re.compile(r"x-(?:http-)?method(?:-override)?\s*:\s*(\S+)", re.IGNORECASE)
_OTHER_PROTOCOL = re.compile(r"(?:telnet|gopher|dict|mqtt|smtp|ws)s?://", re.IGNORECASE)
_HTTPIE_ITEM = re.compile(r"([^:=@]*)(:=@|=@|:=|==|:@|=|@|:|$)(.*)", re.DOTALL)
_MAX_CONFIGS = 8


def inspect_curl(command: Command, entry: Entry, inspector: Inspector) -> None:
    args = _with_configs(command, entry, inspector)
    if args is None:
        perform("unknown", command, inspector)
        return
    start = 0
    for end in [index for index, word in enumerate(args) if word in ("--next", "-:")] + [len(args)]:
        given = parse(args[start:end], entry.syntax)
        touch_files(command, entry, given, inspector)
        _curl_requests(command, given, inspector)
        start = end + 1


def _with_configs(command: Command, entry: Entry, inspector: Inspector) -> list[str] | None:
    """The arguments with those from `-K` files, or None if such a file cannot be read."""
    args: list[str] = []
    pending = [list(command.args)]
    for _ in range(_MAX_CONFIGS):
        args += pending[0]
        for path in parse(pending.pop(0), entry.syntax).values("-K", "--config"):
            text = command.stdin if path == "-" else inspector.source(path)
            if text is None or UNKNOWN in text:
                return None
            pending.append(_config_arguments(text))
        if not pending:
            return args
    return None


def _config_arguments(text: str) -> list[str]:
    args = []
    for setting in filter(None, map(_CURL_SETTING.match, text.removeprefix("\ufeff").splitlines())):
        name, value = setting[1], setting[2].strip()
        args.append(name if name.startswith("-") else f"--{name}")
        if value:
            try:
                args += shlex.split(value)[:1]
            except ValueError:
                args.append(UNKNOWN)
    return args


def _curl_requests(command: Command, given: Arguments, inspector: Inspector) -> None:
    body = _curl_body(command, given, inspector)
    in_query = given.has("-G", "--get")
    implied = (
        "PUT" if given.has("-T", "--upload-file") else "POST" if body is not None and not in_query else "GET"
    )
    method = _overridden(given.last("-X", "--request") or implied, given.values("-H", "--header"))
    # These send the request somewhere other than its address says, or send more than a request.
    diverted = given.has("--resolve", "--connect-to", "--unix-socket", "-x", "--proxy")
    if given.has("-Q", "--quote"):
        perform("send", command, inspector)
    for url in given.operands + given.values("--url"):
        if url.lower().startswith("file:"):
            path = unquote(re.sub(r"(?i)^file:(//(localhost)?)?", "", url))
            (inspector.write if method == "PUT" else inspector.read)(path)
        elif _OTHER_PROTOCOL.match(url):
            perform("send", command, inspector, target=url)
        else:
            address = f"{url}?{body}" if in_query and body else url
            inspect_request(method, address, body, inspector)
            if diverted:
                inspect_request(method, UNKNOWN, body, inspector)
        _curl_downloads(url, given, inspector)


def _curl_downloads(url: str, given: Arguments, inspector: Inspector) -> None:
    names = [name for name in given.values("-o", "--output") if name != "-"]
    if given.has("-O", "--remote-name", "--remote-name-all"):
        names.append(_file_name(url))
    for name in names:
        inspector.write(os.path.join(given.last("--output-dir"), name))


def _curl_body(command: Command, given: Arguments, inspector: Inspector) -> str | None:
    parts = given.values("--data-raw", "--form-string")
    for name, value in given.options:
        if value is None:
            continue
        prefix, at, path = value.partition("@")
        names_file = at and (not prefix or (name == "--data-urlencode" and "=" not in prefix))
        if name in _CURL_DATA:
            parts.append(_sent_file(path, command, inspector) if names_file else value)
        elif name in _CURL_FORMS:
            content = value.partition("=")[2]
            if content.startswith(("@", "<")):
                inspector.upload(content[1:].partition(";")[0].strip('"'))
            parts.append(value)
        elif name in ("-H", "--header", "--url-query") and names_file:
            inspector.upload(path)
    return "&".join(parts) if parts else None


def inspect_wget(command: Command, entry: Entry, inspector: Inspector) -> None:
    given = parse(command.args, entry.syntax)
    touch_files(command, entry, given, inspector)
    bodies = given.values("--post-data", "--body-data")
    bodies += [_sent_file(path, command, inspector) for path in given.values("--post-file", "--body-file")]
    method = _overridden(given.last("--method") or ("POST" if bodies else "GET"), given.values("--header"))
    if any(not setting.startswith("robots") for setting in given.values("-e", "--execute")):
        perform("unknown", command, inspector)
    for url in given.operands + [UNKNOWN] * given.has("-i", "--input-file"):
        inspect_request(method, url, bodies[-1] if bodies else None, inspector)
        if not given.has("--spider", "-O", "--output-document"):
            inspector.write(os.path.join(given.last("-P", "--directory-prefix"), _file_name(url)))


def inspect_httpie(command: Command, entry: Entry, inspector: Inspector) -> None:
    given = parse(command.args, entry.syntax)
    touch_files(command, entry, given, inspector)
    operands = given.operands
    method = operands.pop(0) if len(operands) > 1 and re.fullmatch(r"[A-Za-z\0]+", operands[0]) else ""
    if not operands or given.has("--offline"):
        perform("read", command, inspector)
        return
    url = re.sub(r"^:(?=\d)", "localhost:", operands[0])
    fields = {}
    for item in filter(None, map(_HTTPIE_ITEM.match, operands[1:])):
        name, separator, value = item.groups()
        if "@" in separator:
            value = _sent_file(value, command, inspector)
        if separator not in (":", "==", ":@"):
            fields[name] = value
    piped = None if given.has("--ignore-stdin", "-I") else command.stdin
    body = given.last("--raw") or (json.dumps(fields) if fields else piped)
    inspect_request(_overridden(method or ("POST" if body else "GET"), operands[1:]), url, body, inspector)
    if given.has("-d", "--download") and not given.has("-o", "--output"):
        inspector.write(_file_name(url))


def inspect_forge_api(command: Command, given: Arguments, inspector: Inspector) -> None:
    """`gh api` and `glab api`, where a field turns the request into a POST."""
    fields = {}
    for option, field in given.options:
        if field is not None and option in ("-f", "--raw-field", "-F", "--field"):
            name, _, value = field.partition("=")
            from_file = option in ("-F", "--field") and value.startswith("@")
            fields[name] = _sent_file(value[1:], command, inspector) if from_file else value
    endpoint = given.operands[1] if len(given.operands) > 1 else ""
    if given.has("--input"):
        body = _sent_file(given.last("--input"), command, inspector)
    elif endpoint.strip("/") == "graphql":
        body = json.dumps({"query": fields.get("query", "")})
    else:
        body = None
    method = given.last("-X", "--method") or ("POST" if fields or given.has("--input") else "GET")
    host = given.last("--hostname") or ("api.github.com" if command.program == "gh" else "gitlab.com/api/v4")
    url = (
        endpoint if endpoint.startswith(("http://", "https://")) else f"https://{host}/{endpoint.lstrip('/')}"
    )
    inspect_request(_overridden(method, given.values("-H", "--header")), url, body, inspector)


def _overridden(method: str, headers: list[str]) -> str:
    overrides = [match[1] for match in map(_METHOD_OVERRIDE.match, headers) if match]
    return next((name for name in overrides if name.upper() != "GET"), method)


def _sent_file(path: str, command: Command, inspector: Inspector) -> str:
    """Uploads a file, and returns its text if that could be a GraphQL document."""
    if path == "-":
        return command.stdin or UNKNOWN
    inspector.upload(path)
    return (inspector.source(path) if path.endswith((".json", ".graphql", ".gql")) else None) or UNKNOWN


def _file_name(url: str) -> str:
    """Whatever an unknown name turns out to be, it has no folder in it."""
    path = re.split(r"[?#]", url.rpartition("://")[2])[0].partition("/")[2]
    name = path.rpartition("/")[2].replace(UNKNOWN, "_")
    return name if name.strip(".") else "index.html"
