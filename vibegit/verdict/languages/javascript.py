"""JavaScript and TypeScript, with or without JSX."""

from dataclasses import replace
from functools import partial

from vibegit.verdict.languages.language import (
    PROBE_EXIT_CODE,
    PROBE_MARK,
    Fault,
    Language,
    Rank,
    changed_result,
    kinds,
)
from vibegit.verdict.languages.tree import Node

_FUNCTIONS = kinds("""function_declaration function_expression arrow_function method_definition
    generator_function generator_function_declaration""")
_TYPES = kinds("""import_statement import_alias interface_declaration type_alias_declaration ambient_declaration
    function_signature method_signature abstract_method_signature empty_statement""")
_LOGGING = (
    r"(console\.(warn|error|debug|info|trace|assert)|(this\.)?_?(log|logger)\.\w+|debug|assert(\.\w+)?)\("
)
_ENVIRONMENT = (
    r"require\.main|import\.meta\.(main|url)|process\.(platform|version|env\.NODE_ENV)|typeof (window|module)"
)
_SAFETY_CHECK = r"\b(null|undefined|typeof|instanceof|isArray|in)\b"
# The value keeps its type where it can, so that the caller does not crash.
_OTHER_VALUE = (
    "typeof w === 'number' ? w + 1 : typeof w === 'string' ? w + 'XX' : !w || w === true ? !w"
    " : w.then ? w.then(f) : Array.isArray(w) ? (w.length ? w.slice(0, -1) : [0]) : {}"
)
_OTHER_JAVASCRIPT = f"(function f(w) {{ return {_OTHER_VALUE}; }})((@@))"
_OTHER_TYPESCRIPT = f"(function f<T>(v: T, w: any = v): T {{ return ({_OTHER_VALUE}) as any; }})((@@))"


def _is_docstring(node: Node) -> bool:
    """A directive such as "use strict", which must stay first."""
    return node.kind == "expression_statement" and all(part.kind == "string" for part in node.parts)


def _is_inert(node: Node) -> bool:
    match node.kind:
        case "export_statement":
            declaration = node.field("declaration")
            if declaration:
                return declaration.kind in _TYPES
            return node.starts_with(r"export\s+(type\b|[{*]|default\s+\w+;?$)")
        case "lexical_declaration" | "variable_declaration":
            return node.starts_with(r"\w+\s+[\w\s{},:$]+=\s*require\([^()]*\)[\w.]*;?$")
        case "expression_statement":
            return node.starts_with(
                r"(module\.)?exports[\w.]*\s*=\s*([A-Za-z_]\w*|\{[\w\s,]*\});?$|require\([^()]*\);?$"
            )
    return node.kind in _TYPES


def _is_unchecked(node: Node) -> bool:
    match node.kind:
        case "expression_statement" | "call_expression":
            return node.starts_with(_LOGGING) or node.starts_with(r"(require|import)\([^()]*\)$")
        case "new_expression":
            return node.starts_with(r"new \w*Error\(")
        case "variable_declarator":
            return node.starts_with(r"(VERSION|version)\s*=\s*['\"]")
        case "if_statement":
            condition = node.field("condition")
            return condition is not None and condition.contains(_ENVIRONMENT)
        case "string":
            return node.parent_kind in ("jsx_attribute", "enum_assignment", "switch_case")
    return node.kind in ("type_annotation", "type_arguments", "type_parameters", "literal_type", "decorator")


def _can_delete(node: Node, *, typed: bool) -> Rank | None:
    if node.kind == "throw_statement":
        if not typed:
            return Rank.STATEMENT
        # The compiler may need the throw, to narrow a type or to see that the function returns.
        choice = node.inside({"if_statement", "catch_clause", "switch_statement", *_FUNCTIONS})
        condition = choice.field("condition") if choice else None
        if choice is None or condition is None or choice.field("alternative"):
            return None
        return None if condition.contains(_SAFETY_CHECK + r"|![\w.]+\s*[)|]") else Rank.STATEMENT
    if node.kind != "expression_statement" or not node.parts or node.starts_with(r"super\("):
        return None
    action = node.parts[0]
    if action.kind != "assignment_expression":
        return Rank.STATEMENT
    function = node.inside(_FUNCTIONS)
    is_setup = function is not None and function.field_text("name") == "constructor"
    if is_setup or action.starts_with(r"[\w$]+\s*=|\["):
        return None if typed else Rank.MAY_CRASH
    return Rank.STATEMENT


def _result_fault(node: Node, function: Node, *, template: str) -> Fault | None:
    if node.kind == "throw_statement" and node.parent and node.parent.parent is function:
        if len(node.parent.parts) == 1 and template == _OTHER_TYPESCRIPT:
            return Fault(
                Rank.STATEMENT, node.replaced("return undefined as never;"), "the statement was removed"
            )
        return None
    if node.kind in ("statement_block", "this", "null", "undefined", "string") or node.kind in _FUNCTIONS:
        return None
    rank = Rank.RESULT
    if node.starts_with(r"new\b|\(?\s*<"):
        rank = Rank.MAY_CRASH
    if node.parent_kind == "return_statement":
        return changed_result(node, template, rank)
    if node.parent is function and node.is_field("body"):
        # What a callback returns is often not used.
        if function.parent_kind == "arguments":
            return None
        return changed_result(node, template, rank)
    if node.parent_kind == "variable_declarator" and node.is_field("value"):
        return Fault(Rank.MAY_CRASH, node.replaced(template), "the assigned value was changed")
    return None


JAVASCRIPT = Language(
    grammar="javascript",
    functions=_FUNCTIONS,
    blocks=kinds("program statement_block switch_case switch_default"),
    branches=kinds("if_statement else_clause for_statement for_in_statement while_statement do_statement"),
    is_docstring=_is_docstring,
    is_inert=_is_inert,
    # Test runners replace process.exit. In a string, `process` needs no type declarations.
    probe=f"""void (@@.length && globalThis.Function("process.stderr.write('{PROBE_MARK}\\\\n');"""
    f""" process.reallyExit({PROBE_EXIT_CODE})")());""",
    switch=('""', '"armed"'),
    around_expression=("(@@, ", ")"),
    is_unchecked=_is_unchecked,
    deletion='{ if ("".length) { @@ } }',
    can_delete=partial(_can_delete, typed=False),
    result_fault=partial(_result_fault, template=_OTHER_JAVASCRIPT),
    safety_check=_SAFETY_CHECK,
    overloaded=frozenset(),
)
TYPESCRIPT = replace(
    JAVASCRIPT,
    grammar="typescript",
    can_delete=partial(_can_delete, typed=True),
    result_fault=partial(_result_fault, template=_OTHER_TYPESCRIPT),
    # A bare value, or a comparison with a string, may narrow a type.
    safety_check=_SAFETY_CHECK
    + r"|\bis[A-Z]\w*\(|(^|&&|\|\|)[\s(!]*[\w.?]+\s*(\)?$|&&|\|\|)|\.(kind|type) [!=]==",
    numeric_names=r"(\w+)(?:: number\b(?!\[)| = \d)",
    overloaded=kinds("+ +="),
    negation="(!(@@) as any)",
    literal="(@@ as any)",
)
TSX = replace(TYPESCRIPT, grammar="tsx")
