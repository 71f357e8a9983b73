"""PHP: its command line, its syntax, and what its built-in functions do."""

import ast
import os
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import ClassVar

import tree_sitter_php
from tree_sitter import Node

from nightlatch.effects.code.calls import databases, files, network, processes
from nightlatch.effects.code.languages.lowering import Lowering, Tree, call, function, parts, text
from nightlatch.effects.code.launch import Launch
from nightlatch.effects.code.reading.library import Call, Handler, Language
from nightlatch.effects.code.reading.reader import Reader
from nightlatch.effects.code.reading.values import Items, Ref, Scope, Value, elements, text_of
from nightlatch.effects.inspection import UNKNOWN, Command, Inspector
from nightlatch.effects.programs.arguments import Syntax, parse, words

_SYNTAX = Syntax(words("-r -f -d -c -S -t -B -R -E -z"))
_TOOLS = ("artisan", "console", "composer", "composer.phar", "wp-cli.phar")


class _Php(Lowering):
    kinds: ClassVar = {
        "sequence": "compound_statement declaration_list",
        "statement": "expression_statement",
        "inner": "parenthesized_expression argument error_suppression_expression",
        "branch": "while_statement for_statement case_statement catch_clause",
        "condition": "if_statement",
        "ternary": "conditional_expression",
        "name": "variable_name name",
        "qualified": "qualified_name",
        "number": "integer",
        "true": "boolean",
        "nothing": "null",
        "string": "string encapsed_string",
        "backticks": "shell_command_expression",
        "array": "array_creation_expression",
        "index": "subscript_expression",
        "returned": "return_statement",
        "assignment": "assignment_expression augmented_assignment_expression",
        "binary": "binary_expression",
        "member": "member_access_expression",
        "invocation": "function_call_expression member_call_expression scoped_call_expression",
        "creation": "object_creation_expression",
        "definition": "function_definition method_declaration anonymous_function arrow_function",
        "class_": "class_declaration",
        "loop": "foreach_statement",
    }
    concatenation = "."

    def array(self, node: Node) -> Tree:
        entries = [self.each(entry) for entry in parts(node) if parts(entry)]
        if entries and all(len(entry) == 2 for entry in entries):
            keys = [ast.Constant(key.id) if isinstance(key, ast.Name) else key for key, _ in entries]
            return ast.Dict(keys, [value for _, value in entries])
        return ast.List([entry[-1] for entry in entries])

    def member(self, node: Node) -> Tree:
        holder = node.child_by_field_name("object") or node.child_by_field_name("scope")
        return ast.Attribute(self.lower(holder), text(node.child_by_field_name("name")))

    def invocation(self, node: Node) -> Tree:
        callee = self.field(node, "function") if node.type.startswith("function") else self.member(node)
        return call(callee, *self.each(node.child_by_field_name("arguments")))

    def creation(self, node: Node) -> Tree:
        given = [tree for part in parts(node) if part.type == "arguments" for tree in self.each(part)]
        return call(self.first(node), *given)

    def definition(self, node: Node) -> Tree:
        names = [text(it.child_by_field_name("name")) for it in parts(node.child_by_field_name("parameters"))]
        name = text(node.child_by_field_name("name"))
        return function(name, [(it, None) for it in names], self.field(node, "body"))

    def class_(self, node: Node) -> Tree:
        return ast.ClassDef(text(node.child_by_field_name("name")), [], [], [self.field(node, "body")], [])

    def loop(self, node: Node) -> Tree:
        visited, variable, *body = parts(node)
        variable = parts(variable)[-1] if variable.type == "pair" else variable
        return ast.For(self.lower(variable), self.lower(visited), [self.lower(part) for part in body], [])


def _get_contents(call: Call) -> Value:
    if "://" not in call.text(0) or call.text(0).startswith("php://"):
        return files.read(call)
    return network.send(call, "GET" if call.value(2) is None else UNKNOWN, call.text(0))


def _curl_options(call: Call) -> None:
    handle, option = call.value(0), call.value(1)
    if isinstance(handle, Scope) and isinstance(option, Ref | Scope):
        handle.names.update(option.names if isinstance(option, Scope) else {option.name: call.value(2)})


def _curl_exec(call: Call) -> Value:
    body = call.value(None, "CURLOPT_POSTFIELDS", "CURLOPT_POST")
    method = call.text(None, "CURLOPT_CUSTOMREQUEST", default="POST" if body else "GET")
    return network.send(call, method, call.text(None, "CURLOPT_URL", default=UNKNOWN), body)


def _array_map(call: Call) -> Value:
    callback = call.value(0)
    callee = Ref(callback) if isinstance(callback, str) else callback
    return Items([call.reader.call(callee, [item], {}) for item in elements(call.value(1))])


def _query(call: Call) -> None:
    connection = call.value(0)
    if isinstance(connection, Ref):
        databases.use(replace(call, callee=connection.member("query"), args=call.args[1:]))


_CONSTANTS: dict[str, Callable[[Reader], Value]] = {
    **dict.fromkeys(("$_ENV", "$_SERVER"), lambda reader: reader.environment),
    "$argv": lambda reader: reader.argv,
    "__DIR__": lambda reader: os.path.dirname(reader.current_file) or ".",
    "__FILE__": lambda reader: reader.current_file,
}
_CALLS: dict[str, Handler] = {
    databases.CONNECTION: databases.use,
    r"getenv": files.variable,
    r"getcwd": files.current_folder,
    r"chdir": files.change_folder,
    r"dirname": files.parent,
    r"realpath": files.absolute,
    r"sys_get_temp_dir": files.temp_folder,
    r"tempnam": files.own_temp,
    r"glob": files.matches,
    r"scandir": files.names_in,
    r"array_map": _array_map,
    r"base64_decode": processes.decode_base64,
    r"escapeshellarg": processes.quote,
    r"file_get_contents|readfile|file": _get_contents,
    r"file_put_contents|touch": files.write,
    r"fopen": files.open_file,
    r"unlink|rmdir": files.delete,
    r"copy": files.copy,
    r"rename": files.move,
    r"(?:sym)?link": files.link,
    r"chmod": files.change_mode(0, 1),
    r"`|system|exec|shell_exec|passthru|popen|proc_open": lambda call: processes.shell_or_program(
        replace(call, args=call.args[:1])
    ),
    r"posix_kill": processes.kill,
    r"eval": processes.evaluate,
    r"curl_init": lambda call: Scope({"CURLOPT_URL": text_of(call.value(0))}),
    r"curl_setopt(?:_array)?": _curl_options,
    r"curl_exec": _curl_exec,
    r"mail": network.mail,
    r"PDO|SQLite3|mysqli|mysqli_connect|pg_connect": databases.connect,
    r"mysqli_query|pg_query": _query,
}


@cache
def _lowering() -> _Php:
    return _Php(tree_sitter_php.language_php())


def _parse(source: str, extension: str) -> ast.Module:
    return _lowering().parse(source if "<?php" in source or "<?=" in source else f"<?php {source}")


PHP = Language("PHP", _parse, _CALLS, _CONSTANTS)


def inspect(command: Command, inspector: Inspector) -> bool:
    launch, given = Launch(PHP, command, inspector), parse(command.args, _SYNTAX, max_operands=1)
    operands = [*given.values("-f"), *(command.args[given.positions[0] :] if given.operands else ())]
    script = operands[0] if operands else ""
    if given.has("-r", "-B", "-R", "-E"):
        launch.inline(";".join(given.values("-r", "-B", "-R", "-E")) + ";", operands)
    elif given.has("-v", "--version", "-h", "--help", "-i", "-m", "-l", "--ini"):
        launch.inert("prints facts about PHP, or checks syntax")
    elif given.has("-S"):
        inspector.run_opaque("serves the project with PHP")
    elif os.path.basename(script) in _TOOLS or "vendor/bin/" in script:
        inspector.command([os.path.basename(script).removesuffix(".phar"), *operands[1:]])
    else:
        launch.operands(operands)
    return True
