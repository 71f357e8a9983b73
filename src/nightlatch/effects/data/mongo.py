"""mongosh, and MongoDB methods wherever they are found."""

import re

from nightlatch.effects.data.sql import Sort
from nightlatch.effects.data.targets import Server, report
from nightlatch.effects.inspection import UNKNOWN, Command, Inspector
from nightlatch.effects.programs.arguments import Syntax, parse, words

_SYNTAX = Syntax(
    words(
        "--eval -f --file --host --port -u --username -p --password --authenticationDatabase"
        " --authenticationMechanism --tlsCAFile --tlsCertificateKeyFile --apiVersion"
    )
)
_NOT_CODE = r"""//[^\n]*|/\*.*?(?:\*/|\Z)|"(?:\\.|[^"\\\n])*+"?|'(?:\\.|[^'\\\n])*+'?"""
_CALL = re.compile(
    rf"{_NOT_CODE}|(?P<computed>\]\s*\(|\0)|(?<![\w$])(?P<name>[\w$]++)\s*+\("
    r"""(?=\s*+(?P<everything>\{\s*+\}|\))|\{?\s*+["']?(?P<key>\w+)|)""",
    re.DOTALL,
)
_WRITING_STAGE = re.compile(r"""\$(?:out|merge)["']?\s*:""")
_READS = re.compile(
    r"find(?:one)?|count\w*|estimateddocumentcount|distinct|aggregate|explain|get\w+|list\w+|print\w*|is\w+|to\w+"
    r"|\w*stats|\w*status|\w*info|\w*size|sort|limit|skip|pretty|project(?:ion)?|hint|collation|hasnext|next|close"
    r"|itcount|version|hello|ping|currentop|conf|config|auth|watch|foreach|map|filter|reduce|join|keys|values"
    r"|entries|includes|slice|push|log|table|stringify|parse|objectid|isodate|date|now|number\w*|uuid|regexp"
    r"|string|startswith|endswith|round|if|for|while|switch|catch|function|return|quit|exit|use|sleep|help"
)
_BOUNDED = re.compile(r"insert\w*|(?:update|replace|delete)one|findoneand\w+|findandmodify|save")
_MANY = re.compile(r"(?:update|delete)many|update|remove")
_SCHEMA = re.compile(r"(?:drop|create|rename|grant|revoke|ensure)\w*|updateuser|changeuserpassword")


def sort_of(method: str, *, filtered: bool) -> Sort:
    """Takes the shell's `deleteMany` and a driver's `delete_many` alike."""
    method = method.replace("_", "").lower()
    if _MANY.fullmatch(method):
        return Sort.BOUNDED_WRITE if filtered else Sort.UNBOUNDED_WRITE
    sorts = ((_READS, Sort.READ), (_BOUNDED, Sort.BOUNDED_WRITE), (_SCHEMA, Sort.SCHEMA_CHANGE))
    return next((sort for names, sort in sorts if names.fullmatch(method)), Sort.UNKNOWN)


def inspect_mongo(command: Command, inspector: Inspector) -> None:
    given = parse(command.args, _SYNTAX)
    files = given.values("-f", "--file") + [word for word in given.operands if word.endswith(".js")]
    address = next((word for word in given.operands if not word.endswith(".js")), "")
    if "://" not in address and re.search(r"[/:]", address):
        address = f"mongodb://{address}"
    server = Server("mongodb", database="test", remote=command.remote).reached_by(address)
    server = server.at(given.last("--host"), given.last("--port"))
    report(server, Sort.READ, "", inspector)
    sources = [inspector.source(path) for path in files]
    texts = given.values("--eval") + [UNKNOWN if text is None else text for text in sources]
    for text in texts or [command.stdin or ""]:
        _inspect_script(text, server, inspector)


def _inspect_script(text: str, server: Server, inspector: Inspector) -> None:
    if re.search(r"getSiblingDB|getDB|\buse\b", text):
        server = server.at(database=UNKNOWN)
    if _WRITING_STAGE.search(text):
        report(server, Sort.UNBOUNDED_WRITE, "$out or $merge", inspector)
    for call in _CALL.finditer(text):
        if call["computed"]:
            report(server, Sort.UNKNOWN, "code that cannot be read", inspector)
        elif name := call["name"]:
            if name in ("runCommand", "adminCommand") and call["key"]:
                name = call["key"]
            report(server, sort_of(name, filtered=not call["everything"]), name, inspector)
