"""Programs that read files or their input, and print something made from it."""

from collections.abc import Callable
from functools import partial
from typing import Literal, NamedTuple

from nightlatch.effects.invocation import Invocation
from nightlatch.effects.options import Options
from nightlatch.effects.text import EMPTY, NUMBER, OPAQUE, Stream
from nightlatch.effects.utilities.printers import look_at


class Filter(NamedTuple):
    spec: str = ""
    prints: Literal["input", "some lines", "reordered", "a figure", "other"] = "other"
    output_options: tuple[str, ...] = ()
    second_operand_is_output: bool = False


_FILTERS = {
    "base32 base64": Filter("w= wrap= o= output=", output_options=("o", "output")),
    "bat batcat less more": Filter(prints="input"),
    "cat": Filter(prints="input"),
    "cksum b2sum md5 md5sum sha1sum sha224sum sha256sum sha384sum sha512sum shasum sum wc": Filter(
        "a=", "a figure"
    ),
    "envsubst look pv": Filter(),
    "cmp comm diff3 sdiff colordiff": Filter("o=", output_options=("o",)),
    "column expand fmt fold pr unexpand": Filter("c= s= w="),
    "cut": Filter("b= c= d= f= delimiter= fields= characters="),
    "head tail": Filter("n= c= lines= bytes=", "some lines"),
    "hexdump od strings rev bzcat xzcat zcat zstdcat": Filter("n= A= t= j= N="),
    "iconv": Filter("f= t= o= output=", output_options=("o", "output")),
    "join paste": Filter("d= t= j= o= 1= 2="),
    "nl": Filter("b= n= s= v= w= i="),
    "shuf sort tac": Filter("k= t= o= S= T= output= key=", "reordered", ("o", "output")),
    "uniq": Filter("f= s= w=", "reordered", second_operand_is_output=True),
    "xxd": Filter("c= g= l= s= o=", second_operand_is_output=True),
}


def inputs(run: Invocation, paths: list[str]) -> Stream:
    return Stream.join([run.contents(path) for path in paths or ["-"]])


def sifted(run: Invocation, read: Stream) -> Stream:
    """All the lines, of which an unknown part is kept."""

    def text() -> str:
        for line in read.lines():
            run.doubt(line)
        return read.text

    return Stream(text, read.taint)


def _filter(known: Filter, run: Invocation) -> None:
    options = Options(run.args, known.spec)
    paths, outputs = options.operands, options.values(*known.output_options)
    if known.second_operand_is_output:
        paths, outputs = paths[:1], paths[1:]
    for program in options.values("compress-program"):
        run.command([program])
    if known.prints == "a figure":
        look_at(run, paths)
        run.output = Stream(NUMBER + "\n") if not paths else OPAQUE
        return
    read = inputs(run, paths)
    # All of the input stands for the part that is kept, since it can only name more targets.
    if known.prints != "other" and not options.has("c", "bytes"):
        run.output = sifted(run, read) if known.prints == "some lines" else read
    for path in outputs:
        run.write(path)


def _tr(run: Invocation) -> None:
    if run.args in (["\\n", " "], ["\\n", "\\0"], ["\\0", "\\n"], ["-d", "\\r"]):
        run.output = run.stdin


def _diff(run: Invocation) -> None:
    options = Options(run.args, "x= X= I= U= C= L= exclude= label=")
    for path in options.operands:
        if options.has("q", "brief"):
            look_at(run, [path])
        else:
            run.read_tree(path)


def _tee(run: Invocation) -> None:
    options = Options(run.args, "append")
    run.output = run.stdin or EMPTY
    for path in options.operands:
        run.store(path, run.output, append=options.has("a", "append"))


def _split(run: Invocation) -> None:
    options = Options(run.args, "a= b= C= l= n= t= f= filter= bytes= lines= prefix=")
    inputs(run, options.operands[:1])
    for command in options.values("filter"):
        run.script(command)
    prefixes = options.values("f", "prefix") if run.program == "csplit" else options.operands[1:2]
    run.write("".join(prefixes or ["x"]) + NUMBER)


def _tree(run: Invocation) -> None:
    options = Options(run.args, "o= L= I= P=")
    look_at(run, options.operands)
    for path in options.values("o"):
        run.write(path)


READERS: dict[str, Callable[[Invocation], None]] = {
    **{name: partial(_filter, known) for names, known in _FILTERS.items() for name in names.split()},
    "csplit": _split,
    "diff": _diff,
    "split": _split,
    "tee": _tee,
    "tr": _tr,
    "tree": _tree,
}
