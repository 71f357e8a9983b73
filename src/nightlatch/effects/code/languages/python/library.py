"""What the calls of Python's standard library and of well-known packages do."""

import os
import re
import shlex
import textwrap
from collections.abc import Callable
from dataclasses import replace

from nightlatch.effects.code.calls import databases, files, network, processes
from nightlatch.effects.code.languages.python import arguments
from nightlatch.effects.code.reading.library import Call, Handler
from nightlatch.effects.code.reading.reader import Reader
from nightlatch.effects.code.reading.values import (
    ANYTHING,
    STAR,
    TO_WILDCARDS,
    Items,
    PathText,
    Ref,
    Scope,
    Value,
    either,
    elements,
    flattened,
    join_path,
    text_of,
)
from nightlatch.effects.inspection import UNKNOWN

_HUMAN_ONLY = re.compile(r"(?i)approv(?:e|al)|resume|adopt|grant|reject|ledger|carry_out")
_HAS_OWN_DJANGO_SETTINGS = re.compile(r"settings\.configure|sqlite|TestCase|test_utils|setup_test|locmem")
_SDKS = (
    r"a?i?o?boto3|botocore|google\.cloud|googleapiclient|azure|stripe|twilio|sendgrid|resend|slack_sdk|slack|github"
    r"|gitlab|jira|kubernetes|docker|paramiko|fabric|ftplib|huggingface_hub|elasticsearch|supabase|firebase_admin"
    r"|tweepy|telegram|kafka|pika|minio|yagmail"
)


def _subprocess(call: Call) -> Value:
    command = call.value(0, "args")
    if call.value(None, "shell") and not isinstance(command, Items):
        return processes.shell(call)
    return processes.program(replace(call, args=[command]))


def _exec(call: Call) -> None:
    """`execv(path, [name, ...])` and `execl(path, name, ...)`; the `spawn` family takes a mode first."""
    words = flattened(value for value in call.args if not isinstance(value, Scope | int))
    words = words[1:] if call.method.startswith("spawn") and isinstance(call.value(0), Ref) else words
    processes.run(call, words[:1] + words[2:])


def _split_words(call: Call) -> Value:
    try:
        return Items(list(shlex.split(call.text(0))))
    except ValueError:
        return ANYTHING


def _glob_below(call: Call) -> Value:
    pattern = ("**/" if call.method == "rglob" else "") + call.text(1, "pattern")
    return Items([join_path(call.text(0), pattern.translate(TO_WILDCARDS))])


def _walk(call: Call) -> Value:
    folder = join_path(call.text(0, "top"), STAR * 2)
    return Items(
        [Items([folder if "Path" in call.callee.name else str(folder), Items([STAR]), Items([STAR])])]
    )


def _renamed(call: Call) -> Value:
    path = call.text(0)
    if call.method == "with_suffix":
        return PathText(os.path.splitext(path)[0] + call.text(1))
    return join_path(os.path.dirname(path), call.text(1))


def _temp_file(call: Call) -> Value:
    path = call.actions.own_temp
    return Items([ANYTHING, path]) if call.method == "mkstemp" else Scope({"name": path})


def _open_by_flags(call: Call) -> None:
    flags = call.value(1)
    (files.read if isinstance(flags, Ref) and "RDONLY" in flags.name else files.write)(call)


def _delete_unknown(call: Call) -> None:
    if not call.args:
        call.actions.delete(UNKNOWN)


def _request(call: Call) -> Value:
    body = call.value(1, "data")
    method = call.text(None, "method", default="GET" if body is None else "POST")
    return Scope({"full_url": call.value(0, "url"), "data": body, "method": method})


def _urlopen(call: Call) -> Value:
    if not isinstance(request := call.value(0, "url"), Scope):
        request = Scope({"full_url": request, "method": "GET"})
    body = call.value(1, "data")
    method = text_of(request.names.get("method")) if "get_method" not in request.names else UNKNOWN
    method = "POST" if method == "GET" and body is not None else method
    return network.send(call, method, text_of(request.names.get("full_url")), body)


def _download(call: Call) -> None:
    network.send(call, "GET", call.text(0, "url"))
    call.actions.write(call.text(1, "filename"))


def _import(call: Call) -> Value:
    name = call.text(0, "name")
    if call.method == "__import__" and len(call.args) + len(call.keywords) == 1:
        name = name.partition(".")[0]
    return call.reader.language.load(call.reader, name)


def _run_python(call: Call) -> None:
    is_module = call.method == "run_module"
    call.actions.run(
        ["python", *["-m"] * is_module, call.text(0), *map(text_of, call.reader.argv.values[1:])]
    )


def _map(call: Call) -> Value:
    results = Items([])
    call.reader.each(
        call.value(1), lambda item: results.values.append(call.reader.call(call.value(0), [item], {}))
    )
    return results


def _call_later(call: Call) -> Value:
    if "target" in call.keywords:
        return call.reader.call(call.keywords["target"], flattened([call.keywords.get("args")]), {})
    call.reader.call(call.value(0), call.args[1:], call.keywords)
    return call.value(0) if call.method == "partial" and len(call.args) == 1 else ANYTHING


def _pairs(call: Call) -> Value:
    if call.method == "enumerate":
        return Items([Items([ANYTHING, item]) for item in elements(call.value(0))])
    return Items([Items([either(elements(column)) for column in call.args])])


def _nightlatch(call: Call) -> None:
    if call.callee.name.startswith("nightlatch.cli") and call.method in ("main", "app"):
        call.actions.run(["nightlatch", *map(text_of, flattened(call.args) or call.reader.argv.values[1:])])
    elif _HUMAN_ONLY.search(call.callee.name):
        call.actions.note("redline.human-only", f"calls {call.callee.name}, which is for a person alone")


def _invoke_cli(call: Call) -> None:
    application = call.value(0)
    if isinstance(application, Ref) and application.name.startswith("nightlatch"):
        call.actions.run(["nightlatch", *map(text_of, flattened(call.args[1:]))])


def _with_real_settings(handler: Handler) -> Handler:
    """A script that sets Django up for itself is a reproduction, and touches nothing of the project's."""
    return lambda call: None if _HAS_OWN_DJANGO_SETTINGS.search(call.reader.text) else handler(call)


def _forward(*prefix: str) -> Handler:
    return lambda call: processes.run(call, [*prefix, *flattened(call.args)])


CONSTANTS: dict[str, Callable[[Reader], Value]] = {
    "os.environ": lambda reader: reader.environment,
    "os.sep": lambda reader: "/",
    "os.path.sep": lambda reader: "/",
    "os.curdir": lambda reader: ".",
    "os.pardir": lambda reader: "..",
    "os.path.pardir": lambda reader: "..",
    "os.devnull": lambda reader: "/dev/null",
    "sys.argv": lambda reader: reader.argv,
    "sys.executable": lambda reader: "python",
    "sys.path": lambda reader: reader.search_path,
}

_HTTP = r"(?:requests|httpx|aiohttp|urllib3|niquests|curl_cffi)"
CALLS: dict[str, Handler] = {
    databases.CONNECTION: databases.use,
    r"nightlatch\..*": _nightlatch,
    r".*CliRunner\.invoke": _invoke_cli,
    # Values
    r"str|os\.fspath|os\.path\.normpath": lambda call: call.text(0),
    r"int|bytes|list|tuple|set|sorted|reversed|iter|compile|tqdm(?:\.tqdm)?|contextlib\.closing": files.same,
    r"sqlalchemy(?:\.sql)?\.text|psycopg2?\.sql\.SQL|shutil\.which": files.same,
    r"next|max|min|random\.choice": lambda call: either(elements(call.value(0))),
    r"filter": lambda call: call.value(1),
    r"dict": lambda call: Scope({**getattr(call.value(0), "names", {}), **call.keywords}),
    r"enumerate|zip": _pairs,
    r"chr": lambda call: chr(code) if isinstance(code := call.value(0), int) and 0 < code < 128 else None,
    r"textwrap\.dedent": lambda call: textwrap.dedent(call.text(0)),
    r"shlex\.split": _split_words,
    r"shlex\.quote": processes.quote,
    r"shlex\.join": lambda call: shlex.join(map(text_of, elements(call.value(0)))),
    r"base64\.(?:urlsafe_|standard_)?b64decode": processes.decode_base64,
    r"bytes\.fromhex": lambda call: processes.OUTPUT,
    r"json\.dumps": network.to_json,
    r"os\.getenv": files.variable,
    r"argparse\..*add_argument": arguments.add_argument,
    r"argparse\..*parse_args": arguments.parse_args,
    # Paths
    r"pathlib\.(?:Pure)?(?:Posix)?Path|Path\.joinpath": lambda call: join_path(*call.args or ["."]),
    r"pathlib\.Path\.home": files.as_path(files.home),
    r"pathlib\.Path\.cwd": files.as_path(files.current_folder),
    r"Path\.(?:resolve|absolute)": files.as_path(files.absolute),
    r"Path\.expanduser": files.as_path(files.expand_user),
    r"Path\.as_posix": lambda call: call.text(0),
    r"Path\.with_(?:name|suffix)": _renamed,
    r"Path\.r?glob": _glob_below,
    r"Path\.iterdir|os\.scandir": files.entries,
    r"Path\.walk|os\.walk": _walk,
    r"os\.listdir": files.names_in,
    r"glob\.i?glob": files.matches,
    r"os\.getcwd": files.current_folder,
    r"os\.chdir|contextlib\.chdir": files.change_folder,
    r"os\.path\.join": files.join,
    r"os\.path\.(?:abspath|realpath)": files.absolute,
    r"os\.path\.dirname": files.parent,
    r"os\.path\.basename": files.base_name,
    r"os\.path\.expanduser": files.expand_user,
    r"os\.path\.expandvars": files.expand_variables,
    r"tempfile\.gettempdir": files.temp_folder,
    r"tempfile\.(?:mkdtemp|mktemp|TemporaryDirectory)": files.own_temp,
    r"tempfile\.(?:mkstemp|NamedTemporaryFile)": _temp_file,
    # Files
    r"(?:(?:builtins|io|codecs|gzip|bz2|lzma|tarfile|aiofiles|Path)\.)?open|zipfile\.ZipFile": files.open_file,
    r"os\.open": _open_by_flags,
    r"Path\.read_(?:text|bytes)": files.read,
    r"Path\.(?:write_text|write_bytes|touch)|os\.truncate|.*\.(?:to_csv|to_parquet|savefig|extractall)": files.write,
    r"(?:os|posix)\.(?:remove|unlink|rmdir|removedirs)|(?:pathlib\.)?Path\.(?:unlink|rmdir)": files.delete,
    r"shutil\.rmtree|send2trash\.send2trash|distutils\.dir_util\.remove_tree": files.delete_tree,
    r".*\.(?:unlink|rmdir)": _delete_unknown,
    r"shutil\.copy(?:2|file|tree)?": files.copy,
    r"shutil\.move|os\.(?:renames?|replace)|Path\.(?:rename|replace)": files.move,
    r"os\.(?:symlink|link)": files.link,
    r"Path\.symlink_to": lambda call: files.link(replace(call, args=call.args[::-1])),
    r"(?:os|Path)\.chmod": files.change_mode(0, 1),
    r"(?:os|shutil)\.chown": files.change_owner,
    # Processes and code
    r"subprocess\.(?:run|call|check_call|check_output|Popen)|pty\.spawn": _subprocess,
    r"(?:os|posix)\.(?:system|popen)|subprocess\.get(?:status)?output|pexpect\.(?:run|spawn)": processes.shell,
    r"asyncio\.(?:subprocess\.)?create_subprocess_shell|invoke\.run": processes.shell,
    r"asyncio\.(?:subprocess\.)?create_subprocess_exec": processes.program,
    r"os\.(?:exec|spawn|posix_spawn)[lvpe]*": _exec,
    r"sh\.\w+(?:\.\w+)?": lambda call: _forward(*call.callee.name.split(".")[1:])(call),
    r"git\.Repo\.(?:\w+\.)*push": _forward("git", "push"),
    r"pip\.(?:_internal\.)?main": _forward("pip"),
    r"os\.kill(?:pg)?": processes.kill,
    r"psutil\..*\.(?:kill|terminate)": _forward("kill", UNKNOWN),
    r"(?:builtins\.)?(?:exec|eval)": processes.evaluate,
    r"runpy\.run_(?:path|module)": _run_python,
    r"__import__|importlib\.import_module": _import,
    r"getattr": lambda call: call.reader.member(call.value(0), call.text(1)),
    r"map|.*(?:Executor|Pool)\.i?map": _map,
    r".*\.(?:submit|addCleanup|to_thread|Thread|Process)|atexit\.register|functools\.partial": _call_later,
    # Network
    rf"{_HTTP}\.(?:\w+\.)*{network.VERBS}(?<!headers\.get)(?<!cookies\.get)": network.by_name,
    rf"(?:{_HTTP}|http\.client)\.(?:\w+\.)*(?:request|stream)": network.by_argument,
    rf"{_HTTP}\.(?:Async)?(?:Client|Session|ClientSession)": network.client,
    r"http\.client\.HTTPS?Connection": network.connection,
    r"urllib\.request\.Request": _request,
    r"urllib\.request\.(?:urlopen|build_opener\.open)": _urlopen,
    r"urllib\.request\.urlretrieve": _download,
    r"socket\.socket\.(?:bind|listen)|socket\.(?:socketpair|create_server)|.*(?:HTTP|TCP)Server": network.serve,
    r".*\.make_server|uvicorn\.(?:run|Server)|flask\.Flask\.run": network.serve,
    r"socket\.(?:create_connection|socket\.connect)": network.connect,
    r"socket\.(?:create_connection|socket)\.send\w*": network.send_bytes,
    r"(?:aio)?smtplib\.(?:\w+\.)?(?:sendmail|send_message|send)": network.mail,
    r"django\.core\.mail\.(?:send_\w*mail|mail_\w+|\w+\.send)": _with_real_settings(network.mail),
    rf"(?:{_SDKS})\..*": network.service,
    # Databases
    r"(?:a?i?o?sqlite3?|duckdb|psycopg2?|asyncpg|pg8000|pymysql|MySQLdb|mariadb|mysql\.connector)\.(?:\w+\.)?connect"
    r"|(?:sqlalchemy|sqlmodel)\.(?:\w+\.)*create_(?:async_)?engine|redis\.(?:\w+\.)?(?:\w*Redis|from_url)"
    r"|pymongo\.MongoClient|motor\..*Client": databases.connect,
    r"(?:sqlalchemy|sqlmodel)\..*(?:Session|sessionmaker)|.*\.(?:drop_all|create_all|to_sql)": databases.bound,
    r".*\.objects\.(?:\w+\.)*(?:delete|update)": _with_real_settings(databases.unseen_change),
    r"django\.core\.management\.call_command": _with_real_settings(_forward("django-admin")),
}
