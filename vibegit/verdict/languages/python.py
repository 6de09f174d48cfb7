"""Python."""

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

_IMPORTS = kinds("import_statement import_from_statement future_import_statement type_alias_statement")
_LOGGING = r"((self|cls)\.)?_*(log|logger|logging|LOG|LOGGER|warnings)\.\w+\(|warn\(|print\(.*stderr"
_ENVIRONMENT = r"__name__ *==|\bsys\.(version|platform)|\bos\.name\b|\bplatform\.\w+\("
# The value keeps its type where it can, so that the caller does not crash.
_OTHER_VALUE = (
    "(lambda v: not v if v is None or type(v) is bool else v + 1 if isinstance(v, (int, float))"
    " else v + 'XX' if isinstance(v, str) else v + b'XX' if type(v) is bytes"
    " else (v[:-1] if v else [0]) if type(v) is list else ({} if v else {0: 0}) if type(v) is dict"
    " else (set() if v else {0}) if type(v) is set else v[::-1] if type(v) is tuple else None)((@@))"
)


def _is_docstring(node: Node) -> bool:
    if node.kind != "expression_statement":
        return False
    return all(part.kind in ("string", "concatenated_string", "ellipsis") for part in node.parts)


def _is_inert(node: Node) -> bool:
    if node.kind == "expression_statement":
        return node.starts_with(r"__all__\b")
    if node.kind == "if_statement":
        return node.starts_with(r"if (\w+\.)?TYPE_CHECKING:")
    return node.kind in _IMPORTS


def _is_unchecked(node: Node) -> bool:
    match node.kind:
        case "call":
            return node.starts_with(_LOGGING + r"|(\w+\.)?(TypeVar|NewType|ParamSpec|getLogger)\(|\w*Error\(")
        case "expression_statement":
            return node.starts_with(_LOGGING + r"|(__\w+__|VERSION) *[:=]")
        case "if_statement":
            condition = node.field("condition")
            return condition is not None and condition.contains(_ENVIRONMENT)
        case "decorated_definition":
            return node.starts_with(r"@(\w+\.)?(abstractmethod|overload)\b")
        case "keyword_argument":
            return node.starts_with(r"(help|description|maxsize|stacklevel) *=")
    return node.kind in ("type", "assert_statement", "decorator", "case_pattern")


def _can_delete(node: Node) -> Rank | None:
    if node.kind == "raise_statement":
        return Rank.STATEMENT
    if node.kind != "expression_statement" or not node.parts:
        return None
    action = node.parts[0]
    if action.kind in ("call", "await", "augmented_assignment"):
        return Rank.MAY_CRASH if action.starts_with(r"super\(") else Rank.STATEMENT
    target, value = action.field("left"), action.field("right")
    if action.kind != "assignment" or target is None or value is None or value.kind == "assignment":
        return None
    # Without its first assignment, a name cannot be read.
    function = node.inside({"function_definition"})
    is_setup = function is not None and function.field_text("name").startswith("__")
    if target.kind == "subscript" or (target.kind == "attribute" and not is_setup):
        return Rank.STATEMENT
    return None


def _result_fault(node: Node, function: Node) -> Fault | None:
    if node.kind in ("none", "string", "lambda", "list_splat") or node.text in ("self", "NotImplemented"):
        return None
    parent = node.parent
    if parent is None or node.kind == "expression_list":
        return None
    if parent.kind == "expression_list" and parent.parent_kind == "return_statement":
        return changed_result(node, _OTHER_VALUE)
    if parent.kind in ("return_statement", "yield") and not parent.starts_with(r"yield\s+from\b"):
        # A caller is likely to use an object, and there is no other object to give it.
        is_object = node.starts_with(r"(cls|[A-Z]\w*)\(")
        return changed_result(node, _OTHER_VALUE, Rank.MAY_CRASH if is_object else Rank.RESULT)
    if parent.kind == "lambda" and node.is_field("body"):
        return changed_result(node, _OTHER_VALUE)
    if parent.kind == "assignment" and node.is_field("right"):
        return Fault(Rank.MAY_CRASH, node.replaced(_OTHER_VALUE), "the assigned value was changed")
    return None


PYTHON = Language(
    grammar="python",
    functions=kinds("function_definition lambda"),
    blocks=kinds("module block"),
    is_docstring=_is_docstring,
    is_inert=_is_inert,
    probe=f'@@ and (__import__("os").write(2, b"{PROBE_MARK}\\n"), __import__("os")._exit({PROBE_EXIT_CODE}));',
    switch=("False", "True"),
    around_expression=("(@@ or (", "))"),
    indented=kinds("""if_statement for_statement while_statement try_statement with_statement match_statement
        function_definition class_definition decorated_definition"""),
    is_unchecked=_is_unchecked,
    negation="(not (@@))",
    made_false="(@@) and False",
    deletion="pass",
    can_delete=_can_delete,
    result_fault=_result_fault,
    raises=r"raise\b",
    safety_check=r"\b(None|isinstance|hasattr|callable)\b",
    numeric_names=r"(\w+)(?:: (?:int|float)\b| = \d)",
    overloaded=kinds("+ += - -= / /= %"),
    operators={"in": "not in", "not in": "in", "is": "is not", "is not": "is"},
)
