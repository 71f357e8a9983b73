"""JavaScript and TypeScript, which one grammar reads."""

import ast
from functools import cache
from typing import ClassVar

import tree_sitter_typescript
from tree_sitter import Node

from nightlatch.effects.code.languages.lowering import Lowering, Tree, block, call, function, parts, text


class _JavaScript(Lowering):
    kinds: ClassVar = {
        "sequence": "statement_block class_body lexical_declaration variable_declaration",
        "statement": "expression_statement",
        "inner": "parenthesized_expression await_expression template_substitution else_clause",
        "first": "as_expression non_null_expression satisfies_expression computed_property_name",
        "branch": "while_statement for_statement do_statement switch_case switch_default catch_clause",
        "condition": "if_statement",
        "ternary": "ternary_expression",
        "name": "identifier this shorthand_property_identifier shorthand_property_identifier_pattern import",
        "word": "property_identifier",
        "number": "number",
        "true": "true false",
        "nothing": "null undefined comment",
        "string": "string template_string",
        "items": "array array_pattern",
        "spread": "spread_element",
        "index": "subscript_expression",
        "returned": "return_statement",
        "reassignment": "assignment_expression augmented_assignment_expression",
        "comparison": "binary_expression",
        "declarator": "variable_declarator",
        "member": "member_expression",
        "meta": "meta_property",
        "invocation": "call_expression new_expression",
        "mapping": "object object_pattern",
        "definition": "function_declaration generator_function_declaration method_definition",
        "closure": "arrow_function function_expression",
        "class_": "class_declaration",
        "loop": "for_in_statement",
        "import_": "import_statement",
        "export": "export_statement",
    }

    def reassignment(self, node: Node) -> Tree:
        tree = self.assignment(node)
        names = [target.id for target in tree.targets if isinstance(target, ast.Name)]
        return block([ast.Nonlocal(names), tree])

    def comparison(self, node: Node) -> Tree:
        if text(node.child_by_field_name("left")) == "require.main":
            return ast.Compare(ast.Name("__name__"), [ast.Eq()], [ast.Constant("__main__")])
        return self.binary(node)

    def declarator(self, node: Node) -> Tree:
        return ast.Assign([self.field(node, "name")], self.field(node, "value"))

    def member(self, node: Node) -> Tree:
        return ast.Attribute(self.field(node, "object"), text(node.child_by_field_name("property")))

    def meta(self, node: Node) -> Tree:
        return ast.Name(text(node))

    def invocation(self, node: Node) -> Tree:
        callee = self.field(node, "function" if node.type == "call_expression" else "constructor")
        arguments = node.child_by_field_name("arguments")
        is_tagged = arguments is not None and arguments.type == "template_string"
        return call(callee, *([self.lower(arguments)] if is_tagged else self.each(arguments)))

    def mapping(self, node: Node) -> Tree:
        tree = ast.Dict([], [])
        for entry in parts(node):
            key: Tree = None
            if entry.type in ("pair", "pair_pattern"):
                key, value = self.field(entry, "key"), self.field(entry, "value")
            elif entry.type.startswith("shorthand"):
                key, value = self.word(entry), self.name(entry)
            elif entry.type == "method_definition":
                key, value = self.field(entry, "name"), self.closure(entry)
            else:
                value = self.first(entry)
            tree.keys.append(key)
            tree.values.append(value)
        return tree

    def definition(self, node: Node) -> Tree:
        return self.closure(node, text(node.child_by_field_name("name")))

    def closure(self, node: Node, name: str = "") -> Tree:
        lone = node.child_by_field_name("parameter")
        parameters, unpacking, rest = [(text(lone), None)] if lone else [], [], ""
        for parameter in parts(node.child_by_field_name("parameters")):
            pattern, default = (parameter.child_by_field_name(field) for field in ("pattern", "value"))
            if text(pattern).startswith("..."):
                rest = text(pattern)[3:]
                continue
            parameters.append((text(pattern), default and self.lower(default)))
            if pattern and pattern.type != "identifier":
                unpacking.append(ast.Assign([self.lower(pattern)], ast.Name(text(pattern))))
        body = self.field(node, "body")
        if isinstance(body, ast.Module):
            body.body.append(ast.Expr(ast.Constant(None)))
        return function(name, parameters, block([*unpacking, body]) if unpacking else body, rest)

    def class_(self, node: Node) -> Tree:
        return ast.ClassDef(text(node.child_by_field_name("name")), [], [], [self.field(node, "body")], [])

    def loop(self, node: Node) -> Tree:
        return ast.For(self.field(node, "left"), self.field(node, "right"), [self.field(node, "body")], [])

    def export(self, node: Node) -> Tree:
        value = node.child_by_field_name("value")
        return ast.Assign([ast.Name("default")], self.lower(value)) if value else self.inner(node)

    def import_(self, node: Node) -> Tree:
        module = call("require", self.field(node, "source"))
        targets: list[Tree] = []
        for clause in (
            inner for part in parts(node) if part.type == "import_clause" for inner in parts(part)
        ):
            if clause.type == "named_imports":
                names = [parts(specifier) for specifier in parts(clause) if parts(specifier)]
                targets.append(
                    ast.Dict([self.word(it[0]) for it in names], [self.name(it[-1]) for it in names])
                )
            else:
                targets.append(self.first(clause) if clause.type == "namespace_import" else self.name(clause))
        return ast.Assign(targets, module)


@cache
def _lowering(has_markup: bool) -> _JavaScript:
    grammars = tree_sitter_typescript
    return _JavaScript(grammars.language_tsx() if has_markup else grammars.language_typescript())


def parse(source: str, extension: str) -> ast.Module:
    return _lowering(extension in (".jsx", ".tsx")).parse(source)
