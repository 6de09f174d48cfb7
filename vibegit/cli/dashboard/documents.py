"""Documents and diffs that a model wrote, made readable. No markup in them is run or becomes a link."""

from markdown_it import MarkdownIt
from rich.console import Console, ConsoleOptions, RenderResult
from rich.markdown import Markdown, TableElement
from rich.table import Table
from rich.text import Text

from vibegit.cli.dashboard.theme import BLUE, GREEN, MUTED, RED
from vibegit.text import printable

# Without the rules for HTML, links, images and entities, all of those stay in view as they were typed.
_RULES = ["heading", "list", "table", "fence", "blockquote", "backticks", "emphasis", "escape", "newline"]
_DIFF = {"diff ": "bold", "+++ ": MUTED, "--- ": MUTED, "index ": MUTED, "@@": BLUE, "+": GREEN, "-": RED}

STYLES = {
    **{f"markdown.h{level}": f"bold {BLUE}" for level in range(1, 7)},
    **dict.fromkeys(("markdown.code", "markdown.table.header"), BLUE),
    **dict.fromkeys(("markdown.item.bullet", "markdown.item.number", "markdown.table.border"), MUTED),
}


class _FoldingTable(TableElement):
    """Rich would cut a long word short, and in the evidence that word is the command."""

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for table in super().__rich_console__(console, options):
            for column in table.columns if isinstance(table, Table) else ():
                column.overflow = "fold"
            yield table


class _Document(Markdown):
    elements = Markdown.elements | {"table_open": _FoldingTable}


def markdown(text: str) -> Markdown:
    document = _Document("", hyperlinks=False)
    document.parsed = MarkdownIt("zero").enable(_RULES).parse(printable(text))
    return document


def source(text: str) -> Text:
    """Every character, for a person who is about to approve it."""
    shown = Text(printable(text))
    shown.highlight_regex(r"(?m)^#+ .*$", f"bold {BLUE}")
    return shown


def diff(text: str) -> Text:
    shown = Text(tab_size=4)
    for line in printable(text).removesuffix("\n").split("\n"):
        style = next((style for start, style in _DIFF.items() if line.startswith(start)), None)
        shown.append(f"{line}\n", style)
    return shown
