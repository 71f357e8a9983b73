"""Perl: its syntax, and what its built-in functions and well-known modules do."""

import ast
import re
import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import ClassVar

import tree_sitter_perl
from tree_sitter import Node

from nightlatch.effects.code.calls import databases, files, network, processes
from nightlatch.effects.code.languages import switches
from nightlatch.effects.code.languages.lowering import (
    Lowering,
    Tree,
    call,
    dotted,
    function,
    parts,
    text,
    unescaped,
)
from nightlatch.effects.code.launch import Launch
from nightlatch.effects.code.reading.library import Call, Handler, Language
from nightlatch.effects.code.reading.reader import Reader
from nightlatch.effects.code.reading.values import Items, Value, flattened, text_of
from nightlatch.effects.inspection import Command, Inspector

_OPEN = re.compile(r"\s*(\+?[<>]{1,2}|\|-?|-\|)?(?::\S*)?\s*(.*)", re.DOTALL)


class _Perl(Lowering):
    kinds: ClassVar = {
        "sequence": "block",
        "statement": "expression_statement",
        "branch": "conditional_statement loop_statement postfix_conditional_expression",
        "ternary": "conditional_expression",
        "name": "scalar array hash",
        "qualified": "bareword",
        "word": "autoquoted_bareword",
        "number": "number",
        "string": "string_literal interpolated_string_literal",
        "backticks": "command_string",
        "words": "quoted_word_list",
        "wildcard": "fileglob_expression",
        "flat": "list_expression anonymous_array_expression",
        "mapping": "anonymous_hash_expression",
        "element": "array_element_expression hash_element_expression",
        "declaration": "variable_declaration",
        "returned": "return_expression",
        "assignment": "assignment_expression",
        "binary": "binary_expression lowprec_logical_expression",
        "invocation": "function_call_expression ambiguous_function_call_expression",
        "operator": "func1op_call_expression func0op_call_expression eval_expression function",
        "method": "method_call_expression",
        "definition": "subroutine_declaration_statement anonymous_subroutine_expression",
        "loop": "for_statement postfix_for_expression",
        "substitution": "substitution_regexp",
    }
    concatenation = "."

    def string(self, node: Node) -> Tree:
        content = node.child_by_field_name("content")
        if content is None:
            return ast.Constant("")
        raw, position, pieces = content.text or b"", 0, []
        for part in (part for part in parts(content) if not part.type.startswith("escape")):
            pieces += [_literal(raw[position : part.start_byte - content.start_byte]), self.lower(part)]
            position = part.end_byte - content.start_byte
        return ast.JoinedStr([*pieces, _literal(raw[position:])])

    def words(self, node: Node) -> Tree:
        return ast.List([ast.Constant(word) for word in text(node.child_by_field_name("content")).split()])

    def wildcard(self, node: Node) -> Tree:
        return call("glob", self.string(node))

    def flat(self, node: Node) -> Tree:
        return call("list", *self.each(node))

    def mapping(self, node: Node) -> Tree:
        entries = [tree for part in parts(node) for tree in self._arguments(part)]
        return ast.Dict(entries[: len(entries) // 2 * 2 : 2], entries[1::2])

    def element(self, node: Node) -> Tree:
        tree = self.index(node)
        if (container := parts(node)[0]).type == "container_variable":
            tree.value = ast.Name(("@" if node.type.startswith("array") else "%") + text(container)[1:])
        return tree

    def declaration(self, node: Node) -> Tree:
        return self.first(node) if node.child_by_field_name("variable") else ast.Tuple(self.each(node))

    def _arguments(self, node: Node | None) -> list[Tree]:
        if node is None:
            return []
        return self.each(node) if node.type == "list_expression" else [self.lower(node)]

    def _given(self, node: Node) -> list[Tree]:
        given = (part for part in node.children_by_field_name("arguments") if part.is_named)
        return [tree for part in given for tree in self._arguments(part)]

    def invocation(self, node: Node) -> Tree:
        return call(dotted(text(node.child_by_field_name("function")).lstrip("&")), *self._given(node))

    def operator(self, node: Node) -> Tree:
        """Without an argument, these work on `$_`, or `shift` on `@_`."""
        name = text(node.children[0] if node.children else node)
        if name == "shift":
            return call(ast.Attribute(next(iter(self.each(node)), ast.Name("@_")), "shift"))
        return call(dotted(name), *self.each(node) or [ast.Name("$_")])

    def method(self, node: Node) -> Tree:
        name = text(node.child_by_field_name("method"))
        return call(ast.Attribute(self.field(node, "invocant"), name), *self._given(node))

    def definition(self, node: Node) -> Tree:
        named = [text(it) for part in parts(node) if part.type == "signature" for it in parts(part)]
        name = text(node.child_by_field_name("name"))
        return function(name, [(it, None) for it in named], self.field(node, "body"), "@_")

    def loop(self, node: Node) -> Tree:
        variable = ast.Name(text(node.child_by_field_name("variable")) or "$_")
        visited = [self.lower(part) for part in node.children_by_field_name("list") if part.is_named]
        body = self.field(node, "block") if node.type == "for_statement" else self.first(node)
        return ast.For(variable, call("list", *visited), [body], [])

    def substitution(self, node: Node) -> Tree:
        """With /e, the replacement is code."""
        is_code = "e" in text(node.child_by_field_name("modifiers"))
        code = [text(part) for part in parts(node) if part.type == "replacement" and is_code]
        return call("eval", ast.Constant(code[0])) if code else ast.Name("?")


def _literal(raw: bytes) -> Tree:
    return ast.Constant(unescaped(raw.decode(errors="replace")))


def _open(call: Call) -> None:
    found = _OPEN.match(" ".join(map(text_of, call.args[1:])))
    mode, subject = (found[1] or "", found[2].strip()) if found else ("", "")
    if "|" in mode or subject.endswith("|"):
        call.actions.shell(subject.rstrip("|"))
    elif ">" in mode or "+" in mode:
        call.actions.write(subject)
    else:
        call.actions.read(subject)


def _glob(call: Call) -> Value:
    return files.matches(replace(call, args=[files.expand_user(call)]))


_CONSTANTS: dict[str, Callable[[Reader], Value]] = {
    "%ENV": lambda reader: reader.environment,
    **dict.fromkeys(
        ("@ARGV", "@_"), lambda reader: reader.notes.setdefault("@ARGV", Items(list(reader.arguments)))
    ),
}
_CALLS: dict[str, Handler] = {
    databases.CONNECTION: databases.use,
    r"list": lambda call: Items(flattened(call.args)),
    r"glob": _glob,
    r"chdir": files.change_folder,
    r"File\.Spec\.cat(?:file|dir)": files.concatenate,
    r"(?:File\.Temp\.)?(?:tempdir|newdir)": files.own_temp,
    r"(?:File\.Temp\.)?tempfile": lambda call: Items([None, call.actions.own_temp]),
    r"(?:MIME\.Base64\.)?decode_base64": processes.decode_base64,
    r"open": _open,
    r"truncate|write_file": files.write,
    r"unlink|rmdir|(?:File\.Path\.)?(?:rmtree|remove_tree)": files.delete_each,
    r"(?:File\.Copy\.)?(?:copy|cp)": files.copy,
    r"rename|(?:File\.Copy\.)?(?:move|mv)": files.move,
    r"(?:sym)?link": files.link,
    r"chmod": files.change_mode(1, 0),
    r"`|system|exec|readpipe": processes.shell_or_program,
    r"kill": processes.kill,
    r"eval": processes.evaluate,
    rf"(?:(?:LWP|Mojo)\.UserAgent|HTTP\.Tiny)\.new\.{network.VERBS}(?:_form)?": network.by_name,
    r"(?:LWP\.Simple\.)?get": network.by_name,
    r"HTTP\.Tiny\.new\.request|HTTP\.Request\.new": network.by_argument,
    r"Net\.SMTP\.new\.(?:data|datasend)|sendmail|MIME\.Lite\.new\.send": network.mail,
    r"IO\.Socket\.\w+\.new|connect": network.send_bytes,
    r"DBI\.connect": databases.connect,
}


@cache
def _lowering() -> _Perl:
    with warnings.catch_warnings():  # this grammar hands over its address in a form that is deprecated
        warnings.filterwarnings("ignore", "int argument support", DeprecationWarning)
        return _Perl(tree_sitter_perl.language())


PERL = Language("Perl", lambda source, extension: _lowering().parse(source), _CALLS, _CONSTANTS)


def inspect(command: Command, inspector: Inspector) -> bool:
    switches.run(Launch(PERL, command, inspector), inline="eE", valued="I", attached="iFMmxCdDV")
    return True
