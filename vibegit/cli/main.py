"""The `vibe` command. Each subcommand imports what it needs when it runs, so that none pays for another."""

import atexit
import gc
import os
import sys
from copy import copy
from typing import Annotated

import typer

from vibegit.cli import approve, automation, hooks, inspect, run, setup, status, streams
from vibegit.errors import Stop, VibeError
from vibegit.text import printable

_OBJECTS_BETWEEN_COLLECTIONS = 200_000

app = typer.Typer(
    name="vibe",
    help="Turns a task into a reviewed, validated change. All that a run knows lives on the branch vibe/ID.",
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for group in (run, approve, status, inspect, setup, hooks, automation):
    app.add_typer(group.app)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"vibegit {version('vibegit-pipeline')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    _spare_needless_work()
    streams.make_safe()
    try:
        _narrowed_to(sys.argv[1:2])(prog_name="git vibe" if sys.argv[0].endswith("git-vibe") else "vibe")
    except VibeError as error:
        _fail(str(error), 2, error.code)
    except Stop as stop:
        ending = "Nothing was spent." if stop.nothing_spent else "What was saved is kept. See: vibe list"
        _fail(f"{stop} {ending}", 4, "stopped")
    except OSError as error:
        where = f": {os.fsdecode(error.filename)}" if error.filename else ""
        _fail(f"{error.strerror or error}{where}. Put that right and try again; what was saved is kept.", 2)
    finally:
        if error_text := streams.lost_output():
            _fail(f"Could not write the output: {error_text}.", 2)


def _narrowed_to(typed: list[str]) -> typer.Typer:
    """The app with only the typed command, since Typer prepares all that it has before it reads the line."""
    groups = (group.typer_instance for group in app.registered_groups if group.typer_instance)
    for command in (command for group in groups for command in group.registered_commands):
        if command.callback and typed == [command.name or command.callback.__name__.replace("_", "-")]:
            narrow = copy(app)
            narrow.registered_groups, narrow.registered_commands = [], [command]
            return narrow
    return app


def _spare_needless_work() -> None:
    # Start-up makes many objects that live to the end, and by default Python sifts them again and again.
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    # Looking for them reads the metadata of every installed package.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")


def _fail(message: str, exit_code: int, code: str = "os_error") -> None:
    print(f"vibe: {printable(message)}", file=sys.stderr)
    if "--json" in sys.argv:
        import json

        print(json.dumps({"error": message, "code": code}))
    sys.exit(exit_code)
