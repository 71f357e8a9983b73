"""Parses bash by recursive descent. Every character is either placed in the tree or reported."""

import re
from collections.abc import Callable

from nightlatch.effects.limits import MAX_DEPTH
from nightlatch.effects.shell import syntax
from nightlatch.effects.shell.heredocs import DELIMITER, Heredoc
from nightlatch.effects.shell.syntax import BadSyntax, Block, Node, Redirect, Word
from nightlatch.effects.shell.words import WordReader

_END = r"(?=[ \t\n|&;()<>]|\Z)"
_BLANKS = re.compile(r"(?:[ \t]++|\\\n)*+(?:#[^\n]*+)?")
_OPENER = re.compile(rf"\(|(?:\{{|\[\[|if|for|select|while|until|case|function|coproc){_END}")
_CLOSER = re.compile(rf"\Z|\)|;[;&]|(?:\}}|then|elif|else|fi|do|done|esac){_END}")
_PREFIX = re.compile(rf"!{_END}|time(?:[ \t]+-p)?[ \t]+(?!-)")
_AND_OR = re.compile(r"&(?:\\\n)*&|\|(?:\\\n)*\|")
_PIPE = re.compile(r"\|(?!(?:\\\n)*\|)&?")
_SEPARATOR = re.compile(r";(?![;&])|&")
_CASE_END = re.compile(r";;&?|;&")
_REDIRECT = re.compile(r"(\d*+|\{\w++\})(<<<|<<-?|<[>&]|>[>&|]|&>>?|[<>](?!\())")
_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*+)(?:(\+?=)|\[(?=[^\n]{0,999}?\]\+?=))", re.ASCII)
_FUNCTION = re.compile(r"""([^ \t\n|&;()<>\\'"$`=]++)[ \t]*+\([ \t]*+\)""")
_FUNCTION_NAME = re.compile(r"""([^ \t\n|&;()<>\\'"$`]++)(?:[ \t]*+\([ \t]*+\))?""")
_COPROCESS_NAME = re.compile(r"\w+[ \t]+(?=[{(])")
_VARIABLE = re.compile(r"\w+")
_TEST_OPERATOR = re.compile(r"[()|&]|[<>](?!\()")
_KEYWORDS = {
    word: re.compile(re.escape(word) + _END)
    for word in ("then", "elif", "else", "fi", "do", "done", "in", "esac", "{", "}", "]]")
}
_PLAIN_COMMAND = re.compile(
    rf"(?!{_OPENER.pattern}|{_CLOSER.pattern}|time )[\w./-]++(?: [\w./:=,@%+-]++)*+", re.ASCII
)
"""Only words with nothing to expand, as many of an agent's commands are."""
_ALL_ARGUMENTS = (syntax.Parameter("@", True),)


def parse(text: str, depth: int = 0) -> tuple[Block, str]:
    """The commands, and what is wrong with the rest: bash runs the lines that come before a mistake."""
    if depth <= MAX_DEPTH and _PLAIN_COMMAND.fullmatch(text):
        return Block([syntax.Simple([], [*text.split(" ")], [])]), ""
    block = Block([])
    try:
        _Parser(text, depth).fill(block)
    except BadSyntax as problem:
        return block, str(problem)
    return block, ""


class _Parser(WordReader):
    def __init__(self, text: str, depth: int) -> None:
        super().__init__(text, depth)
        self._heredocs: list[Heredoc] = []
        self._in_substitution = False

    def whole(self) -> Node:
        return self.fill(Block([]))

    def fill(self, block: Block) -> Block:
        self._block(block)
        if self.at < len(self.text):
            self._unexpected()
        return block

    def parenthesised(self) -> Node:
        outer = self._heredocs, self._in_substitution
        self._heredocs, self._in_substitution = [], True
        body = self._subshell()
        if self._heredocs:
            self.fail("a heredoc has no body")
        self._heredocs, self._in_substitution = outer
        return body

    def skip_lines(self) -> None:
        self.match(_BLANKS)
        while self.take("\n"):
            for heredoc in self._heredocs:
                body, self.at = heredoc.read(self.text, self.at, in_substitution=self._in_substitution)
                heredoc.redirect.target = self.inner(body).interpolated() if heredoc.expands else body
            self._heredocs.clear()
            self.match(_BLANKS)

    def _unexpected(self) -> None:
        rest = self.text[self.at : self.at + 12].partition("\n")[0]
        self.fail(f"{rest!r} is not expected" if rest else "it ends too early")

    def _keyword(self, word: str) -> bool:
        self.skip_lines()
        return self.match(_KEYWORDS[word]) is not None

    def _expect(self, word: str) -> None:
        if not self._keyword(word):
            self.fail(f"{word} is missing")

    def _required_word(self) -> Word:
        self.match(_BLANKS)
        word = self.word()
        return self.fail("a word is missing") if word is None else word

    def _block(self, block: Block | None = None) -> Block:
        block = block or Block([])
        self.descend()
        self.skip_lines()
        while not _CLOSER.match(self.text, self.at):
            item = self._chain()
            separator = self.match(_SEPARATOR)
            block.items.append(syntax.Subshell(item, True) if separator and separator[0] == "&" else item)
            if not separator and not self.text.startswith("\n", self.at):
                break
            self.skip_lines()
        self.depth -= 1
        return block

    def _block_until(self, closer: str) -> Block:
        block = self._block()
        self._expect(closer)
        return block

    def _chain(self) -> Node:
        first = self._pipeline()
        rest = []
        while operator := self.match(_AND_OR):
            self.skip_lines()
            rest.append((operator[0][0] * 2, self._pipeline()))
        return syntax.Chain(first, rest) if rest else first

    def _pipeline(self) -> Node:
        negated = False
        while prefix := self.match(_PREFIX):
            negated ^= prefix[0] == "!"
            self.match(_BLANKS)
        stages = [self._command()]
        while self.match(_PIPE):
            self.skip_lines()
            stages.append(self._command())
        node = syntax.Pipeline(stages) if len(stages) > 1 else stages[0]
        return syntax.Not(node) if negated else node

    def _command(self) -> Node:
        if arithmetic := self.arithmetic():
            node: Node = syntax.Test([(arithmetic,)])
        elif opener := self.match(_OPENER):
            self.match(_BLANKS)
            node = _COMPOUNDS[opener[0]](self)
        elif function := self.match(_FUNCTION):
            return syntax.Function(function[1], self._nested_command())
        else:
            return self._simple()
        redirects = []
        while self.match(_BLANKS) and (redirect := self._redirect()):
            redirects.append(redirect)
        return syntax.Redirected(node, redirects) if redirects else node

    def _nested_command(self) -> Node:
        self.descend()
        self.skip_lines()
        node = self._command()
        self.depth -= 1
        return node

    def _simple(self) -> Node:
        node, start = syntax.Simple(), self.at
        while True:
            if redirect := self._redirect():
                node.redirects.append(redirect)
            elif not node.words and (assignment := self._assignment()):
                node.assignments.append(assignment)
            elif (word := self.word()) is not None:
                node.words.append(word)
            else:
                break
            self.match(_BLANKS)
        if self.at == start or self.text.startswith("(", self.at):
            self._unexpected()
        return node

    def _assignment(self) -> syntax.Assignment | None:
        found = self.match(_ASSIGNMENT)
        if not found:
            return None
        subscript = () if found[2] else self.until("]", quoted=True)
        if not (found[2] or self.take("=") or self.take("+=")):
            self._unexpected()
        value = (self.array(),) if self.take("(") else self.word()
        return syntax.Assignment(found[1], value or "", found[2] == "+=", subscript)

    def _redirect(self) -> Redirect | None:
        found = self.match(_REDIRECT)
        if not found:
            return None
        if found[2] not in ("<<", "<<-"):
            return Redirect(found[1], found[2], self._required_word())
        self.match(_BLANKS)
        delimiter = self.match(DELIMITER) or self.fail("a heredoc's delimiter is not understood")
        redirect = Redirect(found[1], found[2], "")
        self._heredocs.append(Heredoc.announced(redirect, delimiter[0]))
        return redirect

    def _subshell(self) -> Node:
        body = self._block()
        if not self.take(")"):
            self.fail(") is missing")
        return syntax.Subshell(body)

    def _if(self) -> Node:
        branches = [(self._block_until("then"), self._block())]
        while self._keyword("elif"):
            branches.append((self._block_until("then"), self._block()))
        otherwise = self._block() if self._keyword("else") else Block([])
        self._expect("fi")
        return syntax.If(list(branches), otherwise)

    def _loop_body(self) -> Node:
        self.match(_BLANKS)
        self.take(";")
        if self._keyword("{"):
            return self._block_until("}")
        self._expect("do")
        return self._block_until("done")

    def _for(self) -> Node:
        if arithmetic := self.arithmetic():
            return syntax.While(syntax.Test([(arithmetic,)]), self._loop_body())
        name = self.match(_VARIABLE) or self.fail("a loop has no variable")
        items: list[Word] = [_ALL_ARGUMENTS]
        if self._keyword("in"):
            items = []
            while self.match(_BLANKS) and (item := self.word()) is not None:
                items.append(item)
        return syntax.For(name[0], items, self._loop_body())

    def _case(self) -> Node:
        node = syntax.Case([self._required_word()], [])
        self._expect("in")
        while not self._keyword("esac"):
            self.take("(")
            node.words.append(self._required_word())
            while self.match(_BLANKS) and self.take("|"):
                node.words.append(self._required_word())
            if not self.take(")"):
                self._unexpected()
            node.bodies.append(self._block())
            self.match(_CASE_END)
        return node

    def _test(self) -> Node:
        words = []
        while not self._keyword("]]"):
            if not self.match(_TEST_OPERATOR):
                words.append(self._required_word())
        return syntax.Test(words)

    def _function(self) -> Node:
        name = self.match(_FUNCTION_NAME) or self.fail("a function has no name")
        return syntax.Function(name[1], self._nested_command())

    def _coprocess(self) -> Node:
        self.match(_COPROCESS_NAME)
        return syntax.Subshell(self._nested_command(), background=True)


_COMPOUNDS: dict[str, Callable[[_Parser], Node]] = {
    "(": _Parser._subshell,
    "{": lambda parser: parser._block_until("}"),
    "[[": _Parser._test,
    "if": _Parser._if,
    "for": _Parser._for,
    "select": _Parser._for,
    "while": lambda parser: syntax.While(parser._block(), parser._loop_body()),
    "until": lambda parser: syntax.While(syntax.Not(parser._block()), parser._loop_body()),
    "case": _Parser._case,
    "function": _Parser._function,
    "coproc": _Parser._coprocess,
}
