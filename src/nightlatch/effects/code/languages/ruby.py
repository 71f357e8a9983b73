"""Ruby: its syntax, and what the calls of its standard library and of well-known gems do."""

import ast
import os
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import ClassVar

import tree_sitter_ruby
from tree_sitter import Node

from nightlatch.effects.code.calls import databases, files, network, processes
from nightlatch.effects.code.languages import switches
from nightlatch.effects.code.languages.lowering import Lowering, Tree, block, call, function, parts, text
from nightlatch.effects.code.launch import Launch
from nightlatch.effects.code.reading.library import Call, Handler, Language
from nightlatch.effects.code.reading.reader import Reader
from nightlatch.effects.code.reading.values import Items, Scope, Value, join_path
from nightlatch.effects.inspection import Command, Inspector


class _Ruby(Lowering):
    kinds: ClassVar = {
        "sequence": "body_statement block_body then else do begin parenthesized_statements interpolation",
        "branch": "while until unless when rescue if_modifier unless_modifier while_modifier",
        "condition": "if elsif",
        "ternary": "conditional",
        "bare": "identifier",
        "name": "constant global_variable self",
        "instance_variable": "instance_variable",
        "qualified": "scope_resolution",
        "word": "simple_symbol hash_key_symbol",
        "number": "integer",
        "true": "true false",
        "nothing": "nil heredoc_body",
        "string": "string bare_string",
        "heredoc": "heredoc_beginning",
        "backticks": "subshell",
        "items": "array string_array left_assignment_list right_assignment_list",
        "spread": "splat_argument",
        "first": "in",
        "element": "element_reference",
        "assignment": "assignment operator_assignment",
        "binary": "binary",
        "invocation": "call",
        "mapping": "hash",
        "definition": "method singleton_method",
        "closure": "block do_block",
        "class_": "class module",
        "loop": "for",
    }
    literal_parts = (*Lowering.literal_parts, "heredoc_content")

    def sequence(self, node: Node) -> Tree:
        """A name that stands alone may be a call."""
        trees = self.each(node)
        calls = [call(tree) for tree in trees if isinstance(tree, ast.Name) and not tree.id.startswith("_")]
        return block([*calls, *(ast.Expr(tree) if isinstance(tree, ast.Name) else tree for tree in trees)])

    def bare(self, node: Node) -> Tree:
        return ast.Name({"__FILE__": "__file__"}.get(text(node), text(node)))

    def element(self, node: Node) -> Tree:
        tree = self.index(node)
        is_glob = text(node.child_by_field_name("object")) == "Dir"
        return call(ast.Attribute(tree.value, "glob"), tree.slice) if is_glob else tree

    def instance_variable(self, node: Node) -> Tree:
        return ast.Attribute(ast.Name("@"), text(node))

    def heredoc(self, node: Node) -> Tree:
        holder: Node | None = node
        while holder and not (holder.next_named_sibling and holder.next_named_sibling.type == "heredoc_body"):
            holder = holder.parent
        body = holder.next_named_sibling if holder else None
        return self.interpolated(parts(body)[:-1]) if body else ast.Name("?")

    def invocation(self, node: Node) -> Tree:
        receiver, method = node.child_by_field_name("receiver"), text(node.child_by_field_name("method"))
        tree = call(ast.Attribute(self.lower(receiver), method) if receiver else method)
        for argument in parts(node.child_by_field_name("arguments")):
            if argument.type == "pair":
                key = text(argument.child_by_field_name("key")).strip(":'\"")
                tree.keywords.append(ast.keyword(key, self.field(argument, "value")))
            elif argument.type == "block_argument":  # &:delete
                sent = call(ast.Attribute(ast.Name("it"), text(argument).lstrip("&:")))
                tree.args.append(function("", [("it", None)], sent))
            else:
                tree.args.append(self.lower(argument))
        if node.child_by_field_name("block"):
            tree.args.append(self.field(node, "block"))
        return tree

    def mapping(self, node: Node) -> Tree:
        pairs = [pair for pair in parts(node) if pair.type == "pair"]
        return ast.Dict([self.field(it, "key") for it in pairs], [self.field(it, "value") for it in pairs])

    def definition(self, node: Node) -> Tree:
        return self.closure(node, text(node.child_by_field_name("name")))

    def closure(self, node: Node, name: str = "") -> Tree:
        parameters = [
            (
                text(it.child_by_field_name("name") or it),
                (value := it.child_by_field_name("value")) and self.lower(value),
            )
            for it in parts(node.child_by_field_name("parameters"))
        ]
        return function(name, parameters or [("_1", None)], self.field(node, "body"))

    def class_(self, node: Node) -> Tree:
        return ast.ClassDef(text(node.child_by_field_name("name")), [], [], [self.field(node, "body")], [])

    def loop(self, node: Node) -> Tree:
        return ast.For(self.field(node, "pattern"), self.field(node, "value"), [self.field(node, "body")], [])


def _expand_path(call: Call) -> Value:
    base = call.text(1, default=".")
    return files.absolute(replace(call, args=[base, files.expand_user(call)]))


def _require(call: Call) -> None:
    folder = os.path.dirname(call.reader.current_file) if call.method == "require_relative" else ""
    path = os.path.join(folder, call.text(0))
    if module := call.reader.module([path + ".rb", path], path):
        call.reader.scope.names.update(
            {key: it for key, it in module.names.items() if not key.startswith("__")}
        )


def _request_object(call: Call) -> Value:
    return network.send(call, call.callee.name.split(".")[2], call.text(0))


_CONSTANTS: dict[str, Callable[[Reader], Value]] = {
    "ENV": lambda reader: reader.environment,
    "ARGV": lambda reader: Items(list(reader.arguments), reader.argv.is_whole),
    "__dir__": lambda reader: os.path.dirname(reader.current_file) or ".",
    "@": lambda reader: reader.notes.setdefault("instance variables", Scope()),
}
_UTILS = r"(?:FileUtils\.)?"
_CALLS: dict[str, Handler] = {
    databases.CONNECTION: databases.use,
    r"require|require_relative|load": _require,
    r"URI(?:\.parse)?|Path\.to_s": lambda call: call.text(0),
    r"Pathname(?:\.new)?|Path\.join": lambda call: join_path(*call.args),
    r"Base64\.\w*decode64": processes.decode_base64,
    r"Shellwords\.(?:shell)?escape": processes.quote,
    r"File\.join": files.concatenate,
    r"File\.(?:expand_path|absolute_path|realpath)": _expand_path,
    r"Path\.expand_path": files.as_path(_expand_path),
    r"File\.dirname": files.parent,
    r"File\.basename": files.base_name,
    r"Dir\.home": files.home,
    r"Dir\.(?:pwd|getwd)": files.current_folder,
    r"Dir\.tmpdir": files.temp_folder,
    r"Dir\.mktmpdir": files.own_temp,
    r"Tempfile\.(?:new|create|open)": files.as_path(files.own_temp),
    r"Path\.path": files.same,
    r"Dir\.chdir|FileUtils\.cd": files.change_folder,
    r"Dir\.glob": files.matches,
    r"Dir\.(?:entries|children|each_child|foreach)": files.names_in,
    r"Path\.children": files.entries,
    r"(?:File|IO|Path)\.(?:read|binread|readlines|foreach)": files.read,
    r"(?:File|IO|Path)\.(?:write|binwrite|truncate)|FileUtils\.touch": files.write,
    r"Dir\.mkdir|FileUtils\.mkdir(?:_p)?": files.make_folder,
    r"File\.(?:open|new)|open": files.open_file,
    r"(?:File|Dir|Path)\.(?:delete|unlink|rmdir|rmtree)"
    rf"|{_UTILS}(?:rm(?:_\w+|dir|tree)?|remove(?:_\w+)?)": files.delete_each,
    rf"{_UTILS}(?:cp|cp_r|copy\w*)": files.copy,
    rf"{_UTILS}(?:mv|move)|(?:File|Path)\.rename": files.move,
    r"File\.(?:sym)?link|FileUtils\.ln\w*": files.link,
    r"(?:File|FileUtils)\.chmod(?:_R)?": files.change_mode(1, 0),
    r"`|(?:Kernel\.|Process\.)?(?:system|exec|spawn)|sh|Open3\.\w+": processes.shell_or_program,
    r"IO\.popen": lambda call: processes.shell_or_program(replace(call, args=call.args[:1])),
    r"Process\.kill": processes.kill,
    r"eval|instance_eval": processes.evaluate,
    r"Net\.HTTP\.(?:Post|Put|Patch|Delete)\.new": _request_object,
    r"Net\.HTTP\.(?:new|start)": network.connection,
    r"Faraday\.new": network.client,
    r"(?:Net\.HTTP|HTTParty|Faraday|RestClient|HTTP|Excon)\."
    rf"(?:\w+\.)*{network.VERBS}(?:_form|_response)?": network.by_name,
    r"URI\.open": lambda call: network.send(call, "GET", call.text(0)),
    r"TCPServer\.\w+": network.serve,
    r"TCPSocket\.(?:new|open)": network.connect,
    r"TCPSocket\.\w+\.(?:write|puts|print|send)": network.send_bytes,
    r"Net\.SMTP\..*send_?\w+|Mail\.(?:\w+\.)*deliver!?|.*\.deliver_(?:now|later)": network.mail,
    r"(?:Aws|Stripe|Octokit|Twilio|Slack|Net\.SSH|Net\.FTP)\..*": network.service,
    r"PG\.(?:connect|Connection\.\w+)|Mysql2\.Client\.new|SQLite3\.Database\.\w+|Redis\.new|Mongo\.Client\.new"
    r"|Sequel\.connect": databases.connect,
    r"[A-Z].*\.(?:delete_all|destroy_all|update_all)": databases.unseen_change,
}


@cache
def _lowering() -> _Ruby:
    return _Ruby(tree_sitter_ruby.language())


RUBY = Language("Ruby", lambda source, extension: _lowering().parse(source), _CALLS, _CONSTANTS)


def inspect(command: Command, inspector: Inspector) -> bool:
    if command.args[:1] == ("-S",):
        program, *arguments = command.args[1:] or ("true",)
        inspector.command([os.path.basename(program), *arguments])
    else:
        switches.run(Launch(RUBY, command, inspector), inline="e", valued="rICE", attached="iFxWK")
    return True
