"""redis-cli, and Redis commands wherever they are found."""

import re
from collections.abc import Sequence

from nightlatch.effects.data.session import words_of
from nightlatch.effects.data.sql import Sort
from nightlatch.effects.data.targets import Server, report
from nightlatch.effects.inspection import UNKNOWN, Command, Inspector
from nightlatch.effects.programs.arguments import Syntax, parse, words

_SYNTAX = Syntax(
    words(
        "-h -p -s -a -u -r -i -n -d -D -t -X --user --pass --pattern --count --rdb --eval --cacert --cert"
        " --key --sni --cluster --pipe-timeout --intrinsic-latency --lru-test"
    ),
    bundling=False,
)
_SORTS = {
    Sort.READ: (
        r"AUTH|BITCOUNT|BITPOS|COMMAND|DBSIZE|DISCARD|DUMP|ECHO|EXEC|EXISTS|EXIT|[HM]?GET|GETBIT|GETRANGE|HELLO"
        r"|GEO(?:DIST|HASH|POS|SEARCH)|H(?:EXISTS|GETALL|KEYS|LEN|MGET|RANDFIELD|STRLEN|VALS)|HELP|INFO|KEYS"
        r"|LASTSAVE|L(?:INDEX|LEN|POS|RANGE)|MONITOR|MULTI|OBJECT|PFCOUNT|PING|[PH]?TTL|P?EXPIRETIME|PUBSUB"
        r"|P?SUBSCRIBE|QUIT|RANDOMKEY|ROLE|[HSZ]?SCAN|S(?:CARD|DIFF|INTER|M?ISMEMBER|MEMBERS|RANDMEMBER|UNION)"
        r"|SELECT|STRLEN|TIME|TYPE|WATCH|X(?:INFO|LEN|PENDING|RANGE|READ|REVRANGE)|Z(?:CARD|COUNT|M?SCORE)"
        r"|Z(?:REV)?(?:RANGE(?:BYSCORE|BYLEX)?|RANK)|\w+_RO|JSON\.(?:M?GET|TYPE|OBJKEYS)"
        r"|FT\.(?:SEARCH|INFO|_LIST)"
        r"|(?:CONFIG|SLOWLOG) (?:GET|LEN)|CLIENT (?:LIST|INFO|ID|GETNAME)|MEMORY (?:USAGE|STATS|DOCTOR)"
        r"|MODULE LIST|SCRIPT EXISTS|CLUSTER (?:INFO|NODES|SLOTS|SHARDS|KEYSLOT)"
        r"|ACL (?:LIST|WHOAMI|USERS|CAT)|LATENCY (?:LATEST|DOCTOR)"
    ),
    Sort.UNBOUNDED_WRITE: r"FLUSHALL|FLUSHDB|SWAPDB",
    Sort.SCHEMA_CHANGE: r"CONFIG|ACL|FT\.(?:CREATE|DROPINDEX|ALTER)",
    Sort.BOUNDED_WRITE: (
        r"[HMLP]?SET\w*|HMSET|[HX]?DEL|DELETE|UNLINK|GET(?:DEL|SET|EX)|APPEND"
        r"|[HZ]?(?:INCR|DECR)\w*|P?EXPIRE(?:AT)?"
        r"|PERSIST|RENAME\w*|[LR]PUSHX?|B?[LRSZ]POP\w*|[LSZ]REM\w*|[LX]TRIM|(?:S|Z|X|PF|GEO)ADD|PUBLISH|JSON\.SET"
    ),
}


def sort_of(command: Sequence[str]) -> Sort:
    opening = " ".join(command[:2]).upper()
    matching = (sort for sort, names in _SORTS.items() if re.match(rf"(?:{names})(?: |$)", opening))
    return next(matching, Sort.UNKNOWN)


def inspect_redis(command: Command, inspector: Inspector) -> None:
    given = parse(command.args, _SYNTAX, max_operands=1)
    server = Server("redis", database="0", remote=command.remote).reached_by(given.last("-u"))
    server = server.at(UNKNOWN if given.has("-s") else given.last("-h"), given.last("-p"), given.last("-n"))
    report(server, Sort.READ, "", inspector)
    for path in given.values("--rdb"):
        inspector.write(path)
    if given.has("--eval", "--lru-test") or given.last("--cluster") not in ("", "info", "check", "help"):
        report(server, Sort.UNKNOWN, "a script or a change to the cluster", inspector)
    elif given.operands and not given.has("--cluster"):
        _report_command(server, command.args[given.positions[0] :], inspector)
    else:
        for line in filter(None, map(words_of, (command.stdin or "").splitlines())):
            if line[0].upper() == "SELECT":
                server = server.at(database=line[-1])
            _report_command(server, line, inspector)


def _report_command(server: Server, command: Sequence[str], inspector: Inspector) -> None:
    name = command[0].upper().partition(" ")[0]
    if name in ("FLUSHALL", "SWAPDB"):
        server = server.at(database=UNKNOWN)  # reaches beyond the selected database
    report(server, sort_of(command), name, inspector)
