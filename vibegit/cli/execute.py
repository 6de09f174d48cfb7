"""Passes a verb from the command line on. It imports the rest only then, which keeps `--help` quick."""

from typing import Any, NoReturn


def execute(
    verb: str,
    task: str,
    *,
    as_json: bool,
    text: str = "",
    phase: str = "",
    content: str | None = None,
    **options: Any,
) -> NoReturn:
    from vibegit.cli.session import drive
    from vibegit.flow.commands import Command, Options, Verb
    from vibegit.pulls import dispatch

    command = Command(verb=Verb(verb), text=text, phase=phase, content=content)
    given = Options.given(**options)
    drive(
        lambda project: dispatch.execute(project, task, command, given),
        as_json=as_json,
        ran=given.resume and command.verb not in (Verb.CANCEL, Verb.PUSH, Verb.REFLECT),
        until=given.until,
    )
