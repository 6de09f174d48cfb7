"""Rust, and the tests that it keeps beside the code."""

import re
from collections.abc import Iterator

from vibegit.verdict.languages.language import (
    PROBE_EXIT_CODE,
    PROBE_MARK,
    Fault,
    Language,
    Rank,
    changed_result,
    kinds,
)
from vibegit.verdict.languages.tree import Edit, Node, Tree

_NUMBER = r"(?:[iu](?:\d+|size)|f32|f64)"
_TEST_ATTRIBUTE = r"#\[\s*(cfg\(\s*(all\(\s*)?test\b|(\w+::)*(test|rstest|test_case)\b)"
_FUNCTIONS = kinds("function_item closure_expression")
_DECLARATIONS = kinds("""use_declaration extern_crate_declaration attribute_item inner_attribute_item type_item
    struct_item macro_definition function_signature_item""")
_OTHER_VALUES = {
    "bool": "!(@@)",
    r"f32|f64": "{ let v: TYPE = @@; v + 1.0 }",
    _NUMBER: "{ let v: TYPE = @@; v ^ 1 }",
    "String": '{ let v: TYPE = @@; v + "XX" }',
    r"&('\w+ )?str": '{ let _: TYPE = @@; "XX" }',
    r"Option<.*": "{ let _: TYPE = @@; None }",
    r"(Vec|VecDeque|HashMap|HashSet|BTreeMap|BTreeSet)<.*": "{ let _: TYPE = @@; Default::default() }",
    r"([\w:]+::)?Result<(bool)\b.*": "{ let v: TYPE = @@; v.map(|v| !v) }",
    r"([\w:]+::)?Result<[iu](\d+|size)\b.*": "{ let v: TYPE = @@; v.map(|v| v ^ 1) }",
    r"([\w:]+::)?Result<(String|f32|f64|Vec|Option)\b.*": "{ let v: TYPE = @@; v.map(|_| Default::default()) }",
}


def _is_test(node: Node) -> bool:
    if node.kind == "attribute_item" or not node.kind.endswith(("_item", "_declaration", "_invocation")):
        return False
    return any(attribute.starts_with(_TEST_ATTRIBUTE) for attribute in node.attributes)


def _is_inert(node: Node) -> bool:
    return node.kind in _DECLARATIONS or _is_test(node)


def _refuses_probes(node: Node) -> bool:
    if node.kind == "function_item":
        return any(part.kind == "function_modifiers" and "const" in part.text for part in node.parts)
    return node.kind in ("const_item", "static_item", "const_block")


def _is_unchecked(node: Node) -> bool:
    if node.kind in ("expression_statement", "macro_invocation"):
        return node.starts_with(
            r"(\w+::)?((debug_)?assert\w*|eprint\w*|trace|debug|info|warn|error|dbg|unreachable|cfg)!"
            r"|[\w.]+\.(reserve\w*|shrink_to_fit)\("
        )
    if node.kind == "arguments" and node.parent:
        callee = node.source[max(0, node.start - 20) : node.start]
        return callee.endswith(("with_capacity", ".expect", "Err", ".context", ".ok_or"))
    if node.parent_kind == "array_expression":
        return node.is_field("length")
    if node.kind == "if_expression":
        return node.starts_with(r"if !?cfg!")
    if node.kind == "const_item":
        return node.field_text("name") == "VERSION"
    is_tuple_field = node.kind == "integer_literal" and node.parent_kind == "field_expression"
    return (
        is_tuple_field
        or node.kind.endswith(("_pattern", "_type"))
        or node.kind in ("token_tree", "type_arguments")
    )


def _can_delete(node: Node) -> Rank | None:
    if node.kind != "expression_statement" or not node.parts or not node.text.endswith(";"):
        return None
    action = node.parts[0]
    if node.starts_with(r"(panic|bail)!|return Err\("):
        choice = node.parent.parent if node.parent else None
        is_guard = choice is not None and choice.kind == "if_expression" and not choice.field("alternative")
        return Rank.STATEMENT if is_guard else None
    if action.kind == "assignment_expression":
        return None if action.starts_with(r"\w+ =") else Rank.STATEMENT
    is_action = action.kind in (
        "call_expression",
        "compound_assignment_expr",
        "try_expression",
        "await_expression",
    )
    return Rank.STATEMENT if is_action or node.starts_with(r"(print|write)(ln)?!") else None


def _result_fault(node: Node, function: Node) -> Fault | None:
    body = function.field("body")
    is_tail = body is not None and node.parent is body and body.parts[-1] is node
    if not is_tail and node.parent_kind != "return_expression":
        return None
    result = function.field_text("return_type")
    template = next(
        (text for kind, text in _OTHER_VALUES.items() if re.fullmatch(kind, result, re.DOTALL)), None
    )
    if node.starts_with(r"(todo|unimplemented|panic)!"):
        if result and (template is None or "Result<" in result):
            return None
        return Fault(Rank.STATEMENT, node.replaced("Default::default()"), "the statement was removed")
    if (
        template is None
        or "impl " in result
        or node.text.endswith(";")
        or node.starts_with(r"None$|Err\(|loop\b")
    ):
        return None
    return changed_result(node, template.replace("TYPE", result))


RUST = Language(
    grammar="rust",
    functions=_FUNCTIONS,
    blocks=kinds("block"),
    statement=r"(?!attribute_item|inner_attribute_item|\w*comment).*",
    branches=kinds("match_arm"),
    is_inert=_is_inert,
    # The test harness would hold back what eprintln! writes. A no_std crate has to name std.
    probe="if @@ { #[allow(unused_extern_crates)] extern crate std as vibe_std;"
    f' let _ = vibe_std::io::Write::write_all(&mut vibe_std::io::stderr(), b"{PROBE_MARK}\\n");'
    f" vibe_std::process::exit({PROBE_EXIT_CODE}); }}",
    around_expression=("{ @@ ", " }"),
    refuses_probes=_refuses_probes,
    is_unchecked=_is_unchecked,
    deletion="if false { @@ }",
    can_delete=_can_delete,
    result_fault=_result_fault,
    raises=r"(panic|bail|todo|unimplemented)!",
    safety_check=r"\b(is_some|is_none|is_ok|is_err|is_null|let)\b",
    numeric_names=rf"(\w+)(?:: {_NUMBER}\b| = \d)",
    overloaded=kinds("+ += - -="),
)


def _tests(container: Node, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Node, list[Edit]]]:
    """The file and each module in it that is not a test, with its tests."""
    spans = {part: part.attributes[0].start for part in container.parts if _is_test(part)}
    yield (
        path,
        container,
        [Edit(start, item.end, item.source[start : item.end]) for item, start in spans.items()],
    )
    for part in container.parts:
        if part.kind in ("mod_item", "impl_item") and part not in spans and (body := part.field("body")):
            name = " ".join(part.source[part.start : body.start].split()).removeprefix("pub ")
            yield from _tests(body, (*path, name))


def swap_tests(tree: Tree, other: Tree) -> bytes:
    """The tests of a module that `tree` does not have are left out, since they could not compile."""
    theirs: dict[tuple[str, ...], list[str]] = {}
    for path, _, tests in _tests(other.root):
        theirs.setdefault(path, []).extend(test.text for test in tests)
    edits: list[Edit] = []
    for path, container, tests in _tests(tree.root):
        wanted = theirs.pop(path, [])
        if wanted == [test.text for test in tests]:
            continue
        edits += [test._replace(text="") for test in tests]
        end = container.end - 1 if path else len(tree.text)
        edits.append(Edit(end, end, "".join(f"\n{text}\n" for text in wanted)))
    return tree.edited(edits)
