"""Java."""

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

_FUNCTIONS = kinds(
    "method_declaration constructor_declaration compact_constructor_declaration lambda_expression"
)
_NUMBERS = ("int", "long", "double", "float", "short", "byte", "char")
_LOGGING = r"(this\.)?(log|logger|LOG|LOGGER)\.\w+\(|System\.err\.|[\w.]+\.(ensureCapacity|printStackTrace)\("
_EMPTY = {
    "List": "java.util.Collections.emptyList()",
    "Set": "java.util.Collections.emptySet()",
    "Map": "java.util.Collections.emptyMap()",
    "Optional": "java.util.Optional.empty()",
}


def _is_unchecked(node: Node) -> bool:
    match node.kind:
        case "expression_statement":
            return node.starts_with(_LOGGING)
        case "object_creation_expression":
            return node.starts_with(
                r"new (\w*(Exception|Error)\(|(\w*(List|Map|Set)<.*>|StringBuilder)\([\w *+]*\)$)"
            )
        case "variable_declarator":
            return node.starts_with(r"(serialVersionUID|VERSION)\b")
    return node.kind in ("annotation", "assert_statement", "switch_label", "dimensions_expr")


def _can_delete(node: Node) -> Rank | None:
    if node.kind == "throw_statement":
        # Elsewhere the compiler may need the throw, to see that the method returns.
        choice = node.parent.parent if node.parent and node.parent.kind == "block" else node.parent
        is_guard = choice is not None and choice.kind == "if_statement" and not choice.field("alternative")
        return Rank.STATEMENT if is_guard else None
    if node.kind != "expression_statement" or node.parent_kind == "switch_rule":
        return None
    function = node.inside(_FUNCTIONS)
    # A variable or a final field must be assigned.
    is_setup = function is not None and function.kind.endswith("constructor_declaration")
    if node.parts[0].field_text("operator") == "=" and (is_setup or node.starts_with(r"\w+\s*=")):
        return None
    return Rank.STATEMENT


def _result_fault(node: Node, function: Node) -> Fault | None:
    result = function.field_text("type")
    if not result:
        return None
    if node.kind == "throw_statement" and node.parent and node.parent.parent is function:
        nothing = {"void": "", "boolean": "false", **dict.fromkeys(_NUMBERS, "0")}.get(result, "null")
        return Fault(Rank.STATEMENT, node.replaced(f"return {nothing};"), "the statement was removed")
    if node.parent_kind != "return_statement" or node.kind in ("null_literal", "this", "string_literal"):
        return None
    if function.field_text("name") == "hashCode":
        return None
    if result in ("boolean", "Boolean"):
        return changed_result(node, "!(@@)")
    if result in ("int", "long", "double", "float"):
        return changed_result(node, "(@@) + 1")
    if result in _NUMBERS:
        return changed_result(node, f"({result}) ((@@) + 1)")
    if result == "String":
        return changed_result(node, '(@@) + "XX"')
    if empty := _EMPTY.get(result.partition("<")[0]):
        return None if node.contains(r"empty|\.of\(\)") else changed_result(node, empty)
    return changed_result(node, "null", Rank.MAY_CRASH)


JAVA = Language(
    grammar="java",
    functions=_FUNCTIONS,
    blocks=kinds("block constructor_body switch_block_statement_group"),
    statement=r".*(statement|declaration)|switch_expression|explicit_constructor_invocation",
    branches=kinds("if_statement for_statement enhanced_for_statement while_statement do_statement"),
    is_inert=lambda node: node.kind in ("import_declaration", "package_declaration"),
    probe=f'if (@@) {{ java.lang.System.err.println("{PROBE_MARK}");'
    f" java.lang.Runtime.getRuntime().halt({PROBE_EXIT_CODE}); }}",
    is_unchecked=_is_unchecked,
    can_delete=_can_delete,
    result_fault=_result_fault,
    numeric_names=r"\b(?:int|long|double|float) (\w+)",
)
