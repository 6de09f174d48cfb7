"""C and C++."""

import re
from dataclasses import replace

from vibegit.verdict.languages.language import (
    PROBE_EXIT_CODE,
    Fault,
    Language,
    Rank,
    changed_result,
    kinds,
)
from vibegit.verdict.languages.tree import Node

_NUMBER = r"(?:(?:unsigned|signed|long|short|int|char|float|double|(?:std::)?(?:s?size_t|u?int\d+_t)) ?)+"
_UNCHECKED = (
    r"(\w*assert\w*|perror|syslog|log_\w+|LOG\w*|free|[\w.>-]+\.reserve)\s*\("
    r"|fprintf\s*\(\s*stderr|(std::)?(cerr|clog)\b|\(void\)"
)


def _is_unchecked(node: Node) -> bool:
    if node.kind == "expression_statement":
        return node.starts_with(_UNCHECKED)
    if node.kind == "call_expression":
        return node.starts_with(r"(malloc|calloc|realloc|alloca)\b")
    if node.parent_kind.startswith("preproc_"):
        return node.is_field("condition")
    if node.parent_kind in ("case_statement", "array_declarator"):
        return node.is_field("value", "size")
    return node.kind in (
        "static_assert_declaration",
        "template_argument_list",
        "bitfield_clause",
        "enumerator",
    )


def _can_delete(node: Node) -> Rank | None:
    if node.kind == "throw_statement":
        return Rank.STATEMENT if node.inside({"if_statement"}) else None
    if node.kind != "expression_statement" or not node.parts or not node.text.endswith(";"):
        return None
    # A variable that is never set holds anything, and the compiler may say so.
    if node.starts_with(r"\w+\s*=|(exit|abort|va_\w+)\b") or node.contains(r"alloc\b|\bnew\b"):
        return None
    return Rank.MAY_CRASH if node.starts_with(r"mem(set|cpy)\b") else Rank.STATEMENT


def _result_fault(node: Node, function: Node) -> Fault | None:
    declarator = function.field("declarator")
    if node.parent_kind != "return_statement" or declarator is None:
        return None
    result = function.field_text("type")
    if declarator.kind == "pointer_declarator":
        if node.text in ("NULL", "nullptr") or node.kind == "string_literal":
            return None
        return changed_result(node, "(0 ? (@@) : 0)", Rank.MAY_CRASH)
    if declarator.kind != "function_declarator":
        return None
    if result in ("bool", "_Bool"):
        return changed_result(node, "!(@@)")
    if re.fullmatch(_NUMBER, result):
        return changed_result(node, f"({result}) ((@@) + 1)")
    if result in ("string", "std::string"):
        return changed_result(node, f'{result}(@@) + "XX"')
    return None


C = Language(
    grammar="c",
    functions=kinds("function_definition lambda_expression"),
    blocks=kinds("compound_statement case_statement preproc_if preproc_ifdef preproc_else preproc_elif"),
    statement=r".*(statement|declaration)|for_range_loop",
    branches=kinds("if_statement else_clause for_statement for_range_loop while_statement do_statement"),
    is_inert=lambda node: node.kind in ("preproc_include", "type_definition", "using_declaration"),
    probe=f"if (@@) {{ extern void _Exit(int); _Exit({PROBE_EXIT_CODE}); }}",
    switch=("0", "1"),
    is_unchecked=_is_unchecked,
    made_false="(@@) && 0",
    deletion="{ if (0) { @@ } }",
    can_delete=_can_delete,
    result_fault=_result_fault,
    raises=r"throw\b|(exit|abort)\s*\(",
    safety_check=r"\b(NULL|nullptr)\b|!\w+\s*[)|]",
    numeric_names=r"\b(?:int|long|double|float|unsigned|size_t) (\w+)\b(?!\[)",
    overloaded=kinds("+ += - -="),
)
# A function of the C library cannot be declared inside a C++ function.
CPP = replace(
    C,
    grammar="cpp",
    probe="if (@@) { __builtin_trap(); }",
)
