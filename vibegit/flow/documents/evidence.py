"""What the engine itself saw of each acceptance criterion: `evidence.json`, and its table."""

from vibegit.flow.documents import markdown
from vibegit.models import CaselessEnum, Frozen

FILE = "evidence.json"


class ProofStatus(CaselessEnum):
    PROVEN = "proven"
    PASSING_BEFORE = "passing before too"
    UNPROVEN = "unproven"


class Proof(Frozen):
    criterion: str
    command: str = ""
    on_change: int | None = None
    """The command's exit code."""
    on_base: int | None = None
    """The same on the base, with the change's test files laid over it."""
    status: ProofStatus = ProofStatus.UNPROVEN
    output: str = ""
    """Of a failure on the change."""


class TestChanges(Frozen):
    deleted: tuple[str, ...] = ()
    edited: tuple[str, ...] = ()


class Evidence(Frozen):
    tree: str
    base_commit: str
    base_tree: str
    overlaid_tree: str
    criteria: tuple[Proof, ...]
    tests: TestChanges

    def render(self) -> str:
        rows = (
            f"| {number} | {_cell(proof.criterion)} | {_cell(proof.command) or 'none'} | {proof.status} |\n"
            for number, proof in enumerate(self.criteria, 1)
        )
        return (
            f"# Evidence\n\nFor the code tree {self.tree[:12]}, against the base {self.base_commit[:12]}.\n\n"
            f"| | Criterion | Command | Result |\n|---|---|---|---|\n{''.join(rows)}\n"
            + markdown.section("Tests that the change deleted", markdown.bullets(self.tests.deleted))
            + markdown.section("Tests that the change edited", markdown.bullets(self.tests.edited))
        ).rstrip() + "\n"


def _cell(text: str) -> str:
    return markdown.inline(text).replace("\\", "\\\\").replace("|", "\\|")
