"""What the calls of Python's standard library and of well-known packages do."""

import shlex
import textwrap
from collections.abc import Callable
from dataclasses import replace

from nightlatch.effects.code.calls import databases, files, network, processes
from nightlatch.effects.code.languages.python import arguments, handlers
from nightlatch.effects.code.reading.library import Handler
from nightlatch.effects.code.reading.reader import Reader
from nightlatch.effects.code.reading.values import (
    Scope,
    Value,
    either,
    elements,
    join_path,
    text_of,
)
from nightlatch.effects.inspection import UNKNOWN

_SDKS = (
    r"a?i?o?boto3|botocore|google\.cloud|googleapiclient|azure|stripe|twilio|sendgrid|resend|slack_sdk|slack|github"
    r"|gitlab|jira|kubernetes|docker|paramiko|fabric|ftplib|huggingface_hub|elasticsearch|supabase|firebase_admin"
    r"|tweepy|telegram|kafka|pika|minio|yagmail"
)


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
    r"nightlatch\..*": handlers.use_internals,
    r".*CliRunner\.invoke": handlers.invoke_cli,
    # Values
    r"str|os\.fspath|os\.path\.normpath": lambda call: call.text(0),
    r"int|bytes|list|tuple|set|sorted|reversed|iter|compile|tqdm(?:\.tqdm)?|contextlib\.closing": files.same,
    r"sqlalchemy(?:\.sql)?\.text|psycopg2?\.sql\.SQL|shutil\.which": files.same,
    r"next|max|min|random\.choice": lambda call: either(elements(call.value(0))),
    r"filter": lambda call: call.value(1),
    r"dict": lambda call: Scope({**getattr(call.value(0), "names", {}), **call.keywords}),
    r"enumerate|zip": handlers.pairs,
    r"chr": lambda call: chr(code) if isinstance(code := call.value(0), int) and 0 < code < 128 else None,
    r"textwrap\.dedent": lambda call: textwrap.dedent(call.text(0)),
    r"shlex\.split": handlers.split_words,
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
    r"Path\.with_(?:name|suffix)": handlers.renamed,
    r"Path\.r?glob": handlers.glob_below,
    r"Path\.iterdir|os\.scandir": files.entries,
    r"Path\.walk|os\.walk": handlers.walk,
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
    r"tempfile\.(?:mkstemp|NamedTemporaryFile)": handlers.temp_file,
    # Files
    r"(?:(?:io|codecs|gzip|bz2|lzma|tarfile|aiofiles|Path)\.)?open": files.open_file,
    r"zipfile\.ZipFile": files.open_file,
    r"os\.open": handlers.open_by_flags,
    r"Path\.read_(?:text|bytes)": files.read,
    r"Path\.(?:write_text|write_bytes|touch)|os\.truncate": files.write,
    r".*\.(?:to_csv|to_parquet|savefig)": files.write,
    r".*\.extractall|file\.extract": files.extract,
    r"shutil\.unpack_archive": files.unpack_archive,
    r"shutil\.make_archive": files.make_archive,
    r"(?:os|posix)\.(?:remove|unlink|rmdir|removedirs)|(?:pathlib\.)?Path\.(?:unlink|rmdir)": files.delete,
    r"shutil\.rmtree|send2trash\.send2trash|distutils\.dir_util\.remove_tree": files.delete_tree,
    r"(?!multiprocessing|xml).*\.(?:unlink|rmdir)": handlers.delete_unknown,
    r"os\.(?:mkdir|makedirs)|Path\.mkdir": files.make_folder,
    r"shutil\.copy(?:2|file|tree)?": files.copy,
    r"shutil\.move|os\.(?:renames?|replace)|Path\.(?:rename|replace)": files.move,
    r"os\.(?:symlink|link)": files.link,
    r"Path\.symlink_to": lambda call: files.link(replace(call, args=call.args[::-1])),
    r"(?:os|Path)\.chmod": files.change_mode(0, 1),
    r"(?:os|shutil)\.chown": files.change_owner,
    # Processes and code
    r"subprocess\.(?:run|call|check_call|check_output|Popen)|pty\.spawn": handlers.start_process,
    r"(?:os|posix)\.(?:system|popen)|subprocess\.get(?:status)?output": processes.shell,
    r"pexpect\.(?:run|spawn)|ctypes\..*\.system": processes.shell,
    r"asyncio\.(?:subprocess\.)?create_subprocess_shell|invoke\.run": processes.shell,
    r"asyncio\.(?:subprocess\.)?create_subprocess_exec": processes.program,
    r"os\.(?:exec|spawn|posix_spawn)[lvpe]*": handlers.replace_process,
    r"sh\.\w+(?:\.\w+)?": lambda call: handlers.forward(*call.callee.name.split(".")[1:])(call),
    r"git\.Repo\.(?:\w+\.)*push": handlers.forward("git", "push"),
    r"pip\.(?:_internal\.)?main": handlers.forward("pip"),
    r"os\.kill(?:pg)?": processes.kill,
    r"psutil\..*\.(?:kill|terminate)": handlers.forward("kill", UNKNOWN),
    r"exec|eval": processes.evaluate,
    r"runpy\.run_(?:path|module)": handlers.run_python,
    r"__import__|importlib\.import_module": handlers.import_module,
    r"getattr": lambda call: call.reader.member(call.value(0), call.text(1)),
    r"map|.*(?:Executor|Pool)\.i?map": handlers.apply_to_each,
    r".*\.(?:submit|addCleanup|to_thread|Thread|Process)": handlers.call_later,
    r"atexit\.register|functools\.partial": handlers.call_later,
    # Network
    rf"{_HTTP}\.(?:\w+\.)*{network.VERBS}(?<!headers\.get)(?<!cookies\.get)": network.by_name,
    rf"(?:{_HTTP}|http\.client)\.(?:\w+\.)*(?:request|stream)": network.by_argument,
    rf"{_HTTP}\.(?:Async)?(?:Client|Session|ClientSession)": network.client,
    rf"{_HTTP}\.\w+\.send": lambda call: network.send(call, UNKNOWN, UNKNOWN),
    r"http\.client\.HTTPS?Connection": network.connection,
    r"urllib\.request\.Request": handlers.build_request,
    r"urllib\.request\.(?:urlopen|build_opener\.open)": handlers.urlopen,
    r"urllib\.request\.urlretrieve": handlers.download,
    r"socket\.socket\.(?:bind|listen)|socket\.(?:socketpair|create_server)": network.serve,
    r".*(?:HTTP|TCP)Server|.*\.make_server|uvicorn\.(?:run|Server)|flask\.Flask\.run": network.serve,
    r"socket\.(?:create_connection|socket\.connect)": network.connect,
    r"socket\.(?:create_connection|socket)\.send\w*": network.send_bytes,
    r"(?:aio)?smtplib\.(?:\w+\.)?(?:sendmail|send_message|send)": network.mail,
    r"django\.core\.mail\.(?:send_\w*mail|mail_\w+|\w+\.send)": handlers.with_real_settings(network.mail),
    rf"(?:{_SDKS})\..*": network.service,
    # Databases
    r"(?:a?i?o?sqlite3?|duckdb|psycopg2?|asyncpg|pg8000|pymysql|MySQLdb|mariadb|mysql\.connector)"
    r"\.(?:\w+\.)?connect"
    r"|(?:sqlalchemy|sqlmodel)\.(?:\w+\.)*create_(?:async_)?engine"
    r"|redis\.(?:\w+\.)?(?:\w*Redis|from_url)|pymongo\.MongoClient|motor\..*Client": databases.connect,
    r"(?:sqlalchemy|sqlmodel)\..*(?:Session|sessionmaker)": databases.bound,
    r".*\.(?:drop_all|create_all|to_sql)": databases.bound,
    r".*\.objects\.(?:\w+\.)*(?:delete|update)": handlers.with_real_settings(databases.unseen_change),
    r"django\.core\.management\.execute_from_command_line": handlers.manage,
    r"django\.core\.management\.call_command": handlers.with_real_settings(handlers.forward("django-admin")),
}
