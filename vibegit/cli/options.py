"""Arguments and options that several commands share."""

from typing import Annotated

from typer import Argument, Option

from vibegit.cli import completion

Task = Annotated[
    str,
    Argument(
        metavar="ID",
        help="The task's id, or a unique start of it.",
        show_default=False,
        autocompletion=completion.task_ids,
    ),
]
Document = Annotated[
    str,
    Argument(
        metavar="DOCUMENT",
        help="spec, plan, qa, or another.",
        show_default=False,
        autocompletion=completion.documents,
    ),
]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]
Why = Annotated[str, Option("--message", "-m", metavar="WHY", help="The reason.", show_default=False)]
Content = Annotated[
    str | None, Option(metavar="ID", help="Only if the gate still shows the content with this id.")
]
NoReview = Annotated[bool, Option("--no-review", help="Only validate; call no model.")]
Until = Annotated[str | None, Option(metavar="PHASE", help="Pause after this phase.")]
NoResume = Annotated[bool, Option("--no-resume", help="Only record it; run nothing.")]
Push = Annotated[bool, Option("--push", help="Push every checkpoint, so that any clone can continue.")]
Merge = Annotated[bool, Option("--merge", help="Merge into the base once it is ready, unless it is flagged.")]
TakeOver = Annotated[bool, Option("--take-over", help="Take the task over from a run in another clone.")]
Model = Annotated[
    str | None, Option(metavar="PROVIDER/MODEL", help="Use this in place of the default model.")
]
MaxTokens = Annotated[int | None, Option(min=1, metavar="N", help="Pause at this many tokens in all.")]
MaxCost = Annotated[float | None, Option(min=0.000001, metavar="USD", help="Pause at this cost in all.")]
MaxDuration = Annotated[
    float | None, Option(min=0.001, metavar="SECS", help="Pause at this much active time.")
]
