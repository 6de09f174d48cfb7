"""What the mutants and the probes need to know about a language."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from typing import NamedTuple

from vibegit.verdict.languages.tree import Edit, Node

PROBE_EXIT_CODE = 97
PROBE_MARK = "vibe-probe-reached"


class Rank(IntEnum):
    """How much a mutant tells, the most first."""

    CONDITION = 1
    OPERATOR = 2
    RESULT = 3
    STATEMENT = 4
    BOUNDARY = 5
    LITERAL = 6
    MAY_CRASH = 7
    """Used only in a function that has no other mutant."""


class Fault(NamedTuple):
    rank: Rank
    edit: Edit
    description: str


def changed_result(value: Node, template: str, rank: Rank = Rank.RESULT) -> Fault:
    return Fault(rank, value.replaced(template), "the returned value was changed")


def kinds(names: str) -> frozenset[str]:
    return frozenset(names.split())


def never(node: Node) -> bool:
    return False


@dataclass(frozen=True)
class Language:
    """Sets hold node kinds of the tree-sitter grammar. In a template, `@@` is the code that it replaces."""

    grammar: str
    functions: frozenset[str] = frozenset()
    blocks: frozenset[str] = frozenset()
    """Their children are statements."""
    statement: str = r".*(statement|declaration|definition)"
    """Matches the kinds of statements."""
    branches: frozenset[str] = frozenset()
    """Their body may be one statement with no braces."""
    is_docstring: Callable[[Node], bool] = never
    is_inert: Callable[[Node], bool] = never
    """Imports, types and the like, which get neither a probe nor a mutant."""

    probe: str = ""
    """A statement, in which `@@` is one of `switch`."""
    switch: tuple[str, str] = ("false", "true")
    around_expression: tuple[str, str] | None = None
    """Goes around a function's body that is an expression. `@@` is the probe, with no semicolon."""
    indented: frozenset[str] = frozenset()
    """Statements that must start a line."""
    refuses_probes: Callable[[Node], bool] = never

    is_unchecked: Callable[[Node], bool] = never
    """Code that no test is expected to check."""
    negation: str = "!(@@)"
    made_false: str = "(@@) && false"
    deletion: str = "{ if (false) { @@ } }"
    """It keeps the statement, so that the names in it are still used."""
    can_delete: Callable[[Node], Rank | None] = lambda node: None
    result_fault: Callable[[Node, Node], Fault | None] = lambda node, function: None
    """Given any node and its function: the fault, if the node is what the function returns."""
    raises: str = r"throw\b"
    safety_check: str = r"\b(null|nil|NULL|nullptr|instanceof)\b"
    """Found in a condition that keeps the code after it from crashing."""
    numeric_names: str = ""
    """Its group is a name that is declared to be a number."""
    overloaded: frozenset[str] = frozenset({"+", "+="})
    """Operators that also apply to things that are not numbers."""
    operators: Mapping[str, str] = field(default_factory=dict)
    """Swaps beyond the usual ones."""
    literal: str = "@@"
    """Goes around a changed string or boolean."""
