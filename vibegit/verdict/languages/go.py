"""Go."""

import re

from vibegit.verdict.languages.language import PROBE_MARK, Fault, Language, Rank, changed_result, kinds
from vibegit.verdict.languages.tree import Node

_NUMBER = r"(?:u?int\d*|float\d+|byte|rune|time\.Duration)"
_LOGGING = r"(\w+\.)?(log|slog|logger|klog)\.\w+\(|fmt\.Fprint\w*\(os\.Stderr"
_NEW_ERROR = r"(errors\.New|fmt\.Errorf)\("


def _is_unchecked(node: Node) -> bool:
    if node.parent_kind == "expression_case" and node.kind == "expression_list":
        return not node.contains("[<>=]")
    if node.kind == "argument_list" and node.parent:
        return node.parent.field_text("function") in ("make", "errors.New", "fmt.Errorf") and node.contains(
            ',|"'
        )
    match node.kind:
        case "expression_statement":
            return node.starts_with(_LOGGING + r"|[\w.]+\.(Grow|R?Lock|R?Unlock|Done|Wait)\(|wg\.|close\(")
        case "if_statement":
            return node.starts_with(r"if runtime\.")
        case "const_spec" | "var_spec":
            return node.starts_with(r"[vV]ersion\b")
    return node.kind in ("array_type", "field_declaration_list")


def _can_delete(node: Node) -> Rank | None:
    if node.parent_kind != "statement_list":
        return None
    if node.starts_with(r"panic\("):
        # A function with a result may need the panic as its last statement.
        choice = node.inside({"if_statement", "default_case", "expression_case", "func_literal"})
        is_guard = choice is not None and choice.kind == "if_statement" and not choice.field("alternative")
        return Rank.STATEMENT if is_guard else None
    if node.kind == "assignment_statement" and node.field_text("operator") == "=":
        if node.starts_with(r"_ =") or node.contains(r"= (make\(|new\(|&)"):
            return None
        return Rank.STATEMENT
    is_action = node.kind in (
        "expression_statement",
        "assignment_statement",
        "inc_statement",
        "dec_statement",
    )
    return Rank.STATEMENT if is_action else None


def _result_types(function: Node) -> list[str]:
    result = function.field("result")
    if result is None:
        return []
    if result.kind != "parameter_list":
        return [result.text]
    return [part.field_text("type") for part in result.parts for _ in range(max(1, len(part.parts) - 1))]


def _result_fault(node: Node, function: Node) -> Fault | None:
    is_stub = node.kind == "expression_statement" and node.starts_with(r"panic\(")
    is_result = node.kind == "expression_list" and node.parent_kind == "return_statement"
    if not is_stub and not is_result:
        return None
    types = _result_types(function)
    names = ", ".join(f"v{index} {name}" for index, name in enumerate(types))
    if is_stub:
        if node.parent is None or node.parent.parent is not function.field("body"):
            return None
        ending = f"return func() ({names}) {{ return }}()" if types else "return"
        return Fault(
            Rank.STATEMENT, node.replaced(f"if false {{ @@ }}; {ending}"), "the statement was removed"
        )
    last = node.parts[-1]
    if not types or node.text in ("nil", "true", "false") or last.text == "err":
        return None
    rank = Rank.RESULT
    if types[-1] == "error" and (len(types) == 1 or last.starts_with(_NEW_ERROR + r"|Err")):
        change = f"v{len(types) - 1} = nil"
    elif types[0] == "bool":
        change = "v0 = !v0"
    elif types[0] == "string":
        change = 'v0 += "XX"'
    elif re.fullmatch(_NUMBER, types[0]):
        change = "v0++"
    elif node.parts[0].text == "nil":
        return None
    else:
        change = f"v0 = *new({types[0]})"
        rank = Rank.RESULT if types[0].startswith(("[]", "map[")) else Rank.MAY_CRASH
    values = ", ".join(f"v{index}" for index in range(len(types)))
    return changed_result(
        node, f"func({names}) ({', '.join(types)}) {{ {change}; return {values} }}(@@)", rank
    )


GO = Language(
    grammar="go",
    functions=kinds("function_declaration method_declaration func_literal"),
    blocks=kinds("block statement_list"),
    is_inert=lambda node: node.kind in ("import_declaration", "package_clause", "type_declaration"),
    # No test can recover from a panic in another goroutine.
    probe=f'if @@ {{ go func() {{ panic("{PROBE_MARK}") }}(); select {{}} }};',
    is_unchecked=_is_unchecked,
    deletion="if false { @@ }",
    can_delete=_can_delete,
    result_fault=_result_fault,
    raises=r"panic\(",
    safety_check=r"\b(nil|ok)\b",
    numeric_names=rf"(\w+)(?=(?:, \w+)* {_NUMBER}\b| := \d)",
)
