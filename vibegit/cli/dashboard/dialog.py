"""The one dialog: it shows something, and asks for a yes or for some text."""

from typing import NamedTuple

from rich.console import RenderableType
from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical
from textual.screen import ModalScreen
from textual.widgets import Static, TextArea

from vibegit.cli.dashboard.pager import Pager
from vibegit.cli.dashboard.theme import BLUE, MUTED
from vibegit.text import one_line


class Form(NamedTuple):
    title: str
    label: str
    """What the key that confirms is said to do."""
    body: RenderableType = ""
    field: str | None = None
    """The placeholder of a text field. Without one, the answer is yes or no."""
    optional: bool = False
    text: str = ""


class _Field(TextArea):
    async def _on_key(self, event: events.Key) -> None:
        if event.key in ("enter", "ctrl+j"):
            event.prevent_default()
            event.stop()
            if event.key == "enter":
                await self.screen.run_action("submit")
            else:
                self.insert("\n")


class Dialog(ModalScreen[str | None]):
    """Returns the text, which is empty for a plain yes, or None."""

    AUTO_FOCUS = "_Field, Pager"
    BINDINGS = [  # noqa: RUF012
        Binding("escape,n", "close"),
        Binding("y", "yes"),
        Binding("pageup", "page(-1)", priority=True),
        Binding("pagedown", "page(1)", priority=True),
    ]

    def __init__(self, form: Form) -> None:
        super().__init__()
        self.form = form

    def compose(self) -> ComposeResult:
        form = self.form
        keys = {"Esc": "back"}
        if form.field is not None:
            keys = {"Enter": form.label, "Ctrl-J": "new line"} | keys
        elif form.label:
            keys = {"y": form.label} | keys
        hints = [Text.assemble((key, f"bold {BLUE}"), (f" {does}", MUTED)) for key, does in keys.items()]
        pager = Pager(form.body)
        pager.can_focus = form.field is None  # or the first letters typed might be taken for keys
        with Vertical():
            yield Static(Text(one_line(form.title), "bold"))
            yield pager
            if form.field is not None:
                yield _Field(form.text, placeholder=form.field, highlight_cursor_line=False)
            yield Static(Text("   ").join(hints))

    def action_close(self) -> None:
        self.dismiss(None)

    def action_yes(self) -> None:
        """A yes counts only once the body is on the screen."""
        if self.form.field is None and self.query_one(Pager).lines:
            self.dismiss("")

    def action_submit(self) -> None:
        if (text := self.query_one(_Field).text.strip()) or self.form.optional:
            self.dismiss(text)

    def action_page(self, by: int) -> None:
        pager = self.query_one(Pager)
        pager.scroll_relative(y=by * pager.size.height, animate=False)
