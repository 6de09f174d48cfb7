"""Keeps secrets out of commits."""

from collections.abc import Collection, Mapping

from vibegit.errors import AgentError
from vibegit.git.objects import Difference, Objects, Oid
from vibegit.process.secrets import Secrets


def refuse_secrets(
    objects: Objects,
    start: Oid,
    changes: Mapping[str, Difference],
    left_out: Collection[str],
    secrets: Secrets,
) -> None:
    """Raises AgentError if the changes to the tree `start` add a secret. `left_out` is only saved as a patch."""
    for path, change in changes.items():
        added = _added(objects, change)
        if "\0" in added:
            added += "\n" + added.replace("\0", "")  # as UTF-16, which PowerShell writes, would read
        elif path in left_out:
            continue  # its patch is text, and is redacted
        if secret := secrets.find(f"{path}\n{added}"):
            raise AgentError(
                f"The change to {secrets.redact(path)} holds a secret ({secret}), so none of it was committed.",
                "Read such a value from the environment.",
            )


def _added(objects: Objects, change: Difference) -> str:
    old, new = (
        objects.blob(side.oid).splitlines() if side and not side.is_submodule else [] for side in change
    )
    known = set(old)
    return b"\n".join(line for line in new if line not in known).decode(errors="replace")
