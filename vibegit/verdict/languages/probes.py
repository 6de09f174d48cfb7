"""Puts a statement that ends the process before each changed statement."""

import re
from collections.abc import Collection

from vibegit.verdict.languages.language import Language
from vibegit.verdict.languages.tree import Edit, Node, Tree

# Not statements to put anything before, though their kinds are named like statements.
_CLAUSES = ("case_statement", "statement_list", "label")


def probe_edits(tree: Tree, language: Language, lines: Collection[int], *, armed: bool) -> list[Edit]:
    def skip(node: Node) -> bool:
        return language.is_docstring(node) or language.is_inert(node) or language.refuses_probes(node)

    sites = dict.fromkeys(_site(token, language) for token, _ in tree.tokens(lines, skip))
    # Code outside a function runs when its file is loaded, which says nothing of what a test does with it.
    chosen = [site for site in sites if site and site.inside(language.functions)]
    probe = language.probe.replace("@@", language.switch[armed])
    # A brace that closes one site goes before the probe of the site that starts there.
    pairs = [_insertions(site, language, probe) for site in sorted(chosen, key=lambda site: -site.start)]
    return [edit for pair in pairs for edit in pair[1:]] + [pair[0] for pair in pairs]


def _site(token: Node, language: Language) -> Node | None:
    """The statement, the body that is an expression, or the opening brace where the probe goes."""
    for node in (token, *token.ancestors()):
        if node.kind == "ERROR" or node.parent_kind == "ERROR":
            return None
        function = node.field("definition") or node
        if function.kind in language.functions and (body := function.field("body")):
            if body.kind in language.blocks:
                return _start_of(body, language)
            if language.around_expression:
                return body
        if _is_statement(node, language) or _is_bare_branch(node, language):
            return node
    return None


def _start_of(body: Node, language: Language) -> Node | None:
    parts = body.parts
    if parts and parts[0].kind == "statement_list":
        parts = parts[0].parts
    for part in parts:
        if _is_statement(part, language) and not language.is_docstring(part):
            return part
    return next((child for child in body.children if child.kind == "{"), None)


def _is_statement(node: Node, language: Language) -> bool:
    if node.parent_kind not in language.blocks or node.kind in _CLAUSES or not node.raw.is_named():
        return False
    # In C, what follows `for_each(item)` is the body of a macro's loop.
    if node.kind == "compound_statement":
        return False
    if node.parent_kind == "compound_statement" and _text_before(node).rstrip().endswith(")"):
        return False
    return re.fullmatch(language.statement, node.kind) is not None


def _text_before(node: Node) -> str:
    return node.source[max(0, node.start - 200) : node.start]


def _is_bare_branch(node: Node, language: Language) -> bool:
    if node.parent_kind not in language.branches or node.kind in language.blocks:
        return False
    if node.parent_kind == "else_clause":
        return node.raw.is_named()
    if node.parent_kind == "match_arm":
        return node.is_field("value")
    return node.is_field("body", "consequence", "alternative") and node.kind != "else_clause"


def _insertions(site: Node, language: Language, probe: str) -> list[Edit]:
    def around(before: str, after: str) -> list[Edit]:
        return [Edit(site.start, site.start, before), Edit(site.end, site.end, after)]

    if site.kind in ("{", "explicit_constructor_invocation"):
        return [Edit(site.end, site.end, f" {probe}")]
    if site.parent_kind in language.functions and language.around_expression:
        before, after = language.around_expression
        return around(before.replace("@@", probe.removesuffix(";")), after)
    if site.parent_kind in language.branches:
        return around(f"{{ {probe} ", " }")
    if site.kind in language.indented:
        line_start = site.source.rfind("\n", 0, site.start) + 1
        indent = site.source[line_start : site.start].lstrip("\ufeff")
        newline = "\r\n" if site.contains("\r\n") else "\n"
        return [Edit(site.start, site.start, probe.removesuffix(";") + newline + indent)]
    start = min(node.start for node in (site, *site.attributes))
    return [Edit(start, start, f"{probe} ")]
