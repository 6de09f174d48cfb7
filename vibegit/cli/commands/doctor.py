"""Check git, the repository, config, commands and sandbox."""

from pathlib import Path
from typing import Annotated

from typer import Exit, Option, echo

from vibegit.cli import options as o


def command(
    probe: Annotated[
        bool, Option("--probe", help="Also ask each model to call a tool. This costs a little.")
    ] = False,
    as_json: o.Json = False,
) -> None:
    from vibegit.cli import render
    from vibegit.setup.doctor import Level, examine

    colours = {Level.OK: "green", Level.WARNING: "yellow", Level.PROBLEM: "red"}
    findings = []
    for finding in examine(Path.cwd(), probe=probe):
        findings.append(finding)
        if not as_json:
            text = f"{finding.topic}: {finding.text}" + (f"\nFix: {finding.fix}" if finding.fix else "")
            echo(render.paint(f"{finding.level:9}", colours[finding.level]), nl=False)
            render.print_lines(text.strip().replace("\n", "\n" + " " * 9))
    if as_json:
        render.as_json(findings)
    raise Exit(int(any(finding.level is Level.PROBLEM for finding in findings)))
