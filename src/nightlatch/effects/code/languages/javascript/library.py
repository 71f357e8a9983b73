"""What the calls of Node, Deno, Bun and well-known packages do."""

import os
import re
from collections.abc import Callable
from dataclasses import replace

from nightlatch.effects.code.calls import databases, files, network, processes
from nightlatch.effects.code.reading.library import Call, Handler
from nightlatch.effects.code.reading.reader import Reader
from nightlatch.effects.code.reading.values import Items, Ref, Scope, Value, join_path
from nightlatch.effects.inspection import UNKNOWN

ENDINGS = ("", ".js", ".ts", ".mjs", ".cjs", ".tsx", "/index.js", "/index.ts")
_SDKS = (
    r"aws-sdk|@aws-sdk/[\w-]+|@google-cloud/[\w-]+|@azure/[\w-]+|stripe|twilio|@sendgrid/mail|resend|@slack/[\w-]+"
    r"|@?octokit[\w/-]*|@kubernetes/client-node|dockerode|firebase-admin[\w/]*|@supabase/[\w-]+|ssh2|gh-pages"
)


def _require(call: Call) -> Value:
    name, reader = call.text(0), call.reader
    if not name.startswith((".", "/")):
        return Ref(re.sub(r"^(?:node|npm):|/promises?$", "", name))
    stem = os.path.join(os.path.dirname(reader.current_file), name)
    candidates = [stem + ending for ending in ENDINGS] + [stem.removesuffix(".js") + ".ts"]
    module = None if name.endswith(".json") else reader.module(candidates, name)
    if module is None:
        return Ref("?")
    exported = reader.member(_common_js(module), "exports")
    return module.names.get("default", exported)


def _common_js(module: Scope) -> Value:
    return module.names.setdefault("module", Scope({"exports": module}))


def _current_module(reader: Reader) -> Scope:
    return reader.scope.owner("__file__") or reader.scope


def _url(call: Call) -> Value:
    address, base = call.text(0), call.text(1)
    if not base or "://" in address:
        return address
    return (
        base.rstrip("/") + "/" + address.lstrip("/")
        if "://" in base
        else str(join_path(os.path.dirname(base), address))
    )


def _buffer(call: Call) -> Value:
    return processes.decode_base64(call) if call.text(1) == "base64" else call.value(0)


def _own_temp_or_named(call: Call) -> Value:
    prefix = call.text(0)
    return (
        call.actions.own_temp
        if prefix.startswith(call.actions.temp_folder) or not prefix
        else prefix + "XXXXXX"
    )


def _fork(call: Call) -> None:
    processes.run(call, ["node", call.value(0)])


def _script_folder(reader: Reader) -> Value:
    return os.path.dirname(reader.current_file) or "."


def _argv(reader: Reader) -> Value:
    return Items(["node", *reader.argv.values[not reader.file :]], reader.argv.is_whole)


CONSTANTS: dict[str, Callable[[Reader], Value]] = {
    **dict.fromkeys(("process.env", "Deno.env", "Bun.env"), lambda reader: reader.environment),
    **dict.fromkeys(("__dirname", "import.meta.dirname", "import.meta.dir"), _script_folder),
    **dict.fromkeys(("__filename", "import.meta.url"), lambda reader: reader.current_file),
    **dict.fromkeys(("process.argv", "Bun.argv"), _argv),
    "Deno.args": lambda reader: Items(list(reader.arguments)),
    "process.execPath": lambda reader: "node",
    "path.sep": lambda reader: "/",
    "exports": _current_module,
    "module": lambda reader: _common_js(_current_module(reader)),
}

_FS = r"(?:fs|fs-extra|graceful-fs|Deno|Bun|zx\.fs)(?:\.promises|\.default)*\."
_HTTP = r"(?:axios|got|ky|superagent|needle|request)(?:\.default|\.create|\.extend)*"
CALLS: dict[str, Handler] = {
    r"require|import": _require,
    r"module\.createRequire": lambda call: Ref("require"),
    r".*\.then": lambda call: replace(call.callee, name=call.callee.name.removesuffix(".then")),
    databases.CONNECTION: databases.use,
    r"String|util\.promisify|(?:url\.)?fileURLToPath|path\.normalize": files.same,
    r"Promise\.(?:all|resolve)|Array\.from": files.same,
    r"(?:url\.)?URL": _url,
    r"Buffer\.from": _buffer,
    r"atob": processes.decode_base64,
    r"JSON\.stringify": network.to_json,
    r"path\.join": files.concatenate,
    rf"path\.resolve|{_FS}realpath(?:Sync)?": files.absolute,
    r"path\.dirname": files.parent,
    r"path\.basename": files.base_name,
    r"os\.homedir": files.home,
    r"os\.tmpdir": files.temp_folder,
    r"(?:process|Deno)\.cwd": files.current_folder,
    r"(?:process|Deno)\.chdir|shelljs\.cd": files.change_folder,
    rf"{_FS}(?:mkdtemp|makeTempDir|makeTempFile)(?:Sync)?": _own_temp_or_named,
    rf"{_FS}readdir(?:Sync)?": files.names_in,
    rf"(?:{_FS}|glob\.|fast-glob\.|globby\.)(?:glob|globSync|sync)|glob|globby|fast-glob": files.matches,
    rf"{_FS}(?:read(?:Text)?File(?:Sync)?|createReadStream|file)": files.read,
    rf"{_FS}(?:(?:write|append|output)(?:Text)?(?:File|Json)|truncate)(?:Sync)?": files.write,
    rf"{_FS}createWriteStream|Bun\.write": files.write,
    rf"{_FS}(?:mkdir|ensureDir)(?:Sync)?": files.make_folder,
    rf"{_FS}open(?:Sync)?": files.open_file,
    rf"{_FS}unlink(?:Sync)?": files.delete,
    rf"{_FS}(?:rm|rmdir|remove)(?:Sync)?": files.delete_tree,
    rf"{_FS}emptyDir(?:Sync)?": files.empty_folder,
    r"(?:rimraf|del)(?:\.\w+)*": files.delete_matches,
    rf"{_FS}(?:copyFile|cp|copy)(?:Sync)?": files.copy,
    rf"{_FS}(?:rename|move)(?:Sync)?": files.move,
    rf"{_FS}(?:sym)?link(?:Sync)?": files.link,
    rf"{_FS}chmod(?:Sync)?": files.change_mode(0, 1),
    rf"{_FS}chown(?:Sync)?": files.change_owner,
    r"child_process\.exec(?:Sync)?|shelljs\.exec"
    r"|(?:(?:zx|bun|Bun|execa)\.)?\$|execa\.execaCommand\w*": processes.shell,
    r"child_process\.(?:spawn|execFile)(?:Sync)?|execa(?:\.execa|\.sync|\.execaSync)?|cross-spawn(?:\.sync)?"
    r"|Bun\.spawn(?:Sync)?|Deno\.(?:Command|run)": processes.program,
    r"shelljs\.(?:rm|mv|cp|chmod)": lambda call: processes.run(call, [call.method, *call.args]),
    r"simple-git\.(?:\w+\.)*push": lambda call: processes.run(call, ["git", "push", UNKNOWN]),
    r"child_process\.fork": _fork,
    r"process\.kill": processes.kill,
    r"eval|Function|vm\.runIn\w+": processes.evaluate,
    r"(?:undici\.)?fetch|node-fetch(?:\.default)?"
    rf"|https?\.(?:request|get)|{_HTTP}\.request": network.by_option,
    rf"{_HTTP}\.(?:create|extend)": lambda call: (
        network.by_option(call) if call.callee.subject != UNKNOWN else network.client(call)
    ),
    _HTTP: network.by_option,
    rf"{_HTTP}\.{network.VERBS}": network.by_name,
    r".*\.(?:createServer|listen)|(?:Bun|Deno)\.serve": network.serve,
    r"(?:net|tls)\.(?:connect|createConnection|Socket\.connect)": network.connect,
    r"(?:net|tls)\.(?:connect|createConnection|Socket)\.write": network.send_bytes,
    r"nodemailer\..*sendMail": network.mail,
    rf"(?:{_SDKS})\..*": network.service,
    r"pg\.(?:Client|Pool)|postgres|mysql2?\.create(?:Connection|Pool)|better-sqlite3"
    r"|(?:bun:)?sqlite3?\.(?:verbose\.)?(?:Database(?:Sync)?|open)"
    r"|redis\.createClient|ioredis(?:\.Redis)?|mongodb\.MongoClient(?:\.connect)?": databases.connect,
    r"database": databases.use_as_tag,
    r"@prisma/client\..*\.(?:(?:create|update|delete|upsert)(?:Many)?|\$executeRaw\w*)"
    r"|mongoose\..*\.(?:drop\w*|deleteMany|updateMany)": databases.unseen_change,
}
