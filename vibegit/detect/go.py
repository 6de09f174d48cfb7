"""The commands of a Go module, a workspace or one of its modules."""

import re

from vibegit.config import Commands
from vibegit.detect.folder import Folder

MANIFESTS: tuple[str, ...] = ("go.mod", "go.sum", "go.work", "go.work.sum")


def commands(folder: Folder) -> Commands | None:
    if not folder.has("go.work", "go.mod"):
        return None
    workspace = next((place for place in (folder, *folder.parents) if place.has("go.work")), None)
    root, go, packages = folder, "go", "./..."
    if workspace == folder:
        # `./...` stops at the edge of a module, so each one is named.
        packages = "$(go list -m -f '{{.Dir}}/...')"
    elif workspace and folder.path in _modules(workspace):
        root = workspace
    elif workspace:
        go = "GOWORK=off go"  # or Go refuses to work in a module that the workspace does not list
    is_workspace = root == workspace
    lock = ["go work sync" if is_workspace else f"{go} mod tidy"]
    vendored = root.has("vendor/modules.txt")
    if vendored:
        lock.append("go work vendor" if is_workspace else f"{go} mod vendor")
    return Commands(
        setup=() if vendored else root.inside(f"{go} mod download"),
        checks=folder.inside(f"{go} vet {packages}", f"{go} test {packages}"),
        lock=root.inside(*lock),
    )


def _modules(workspace: Folder) -> set[str]:
    text = re.sub(r"//.*", "", workspace.text("go.work"))
    uses = ("".join(found) for found in re.findall(r"(?m)^\s*use\s*(?:\(([^)]*)\)|(.*))", text))
    paths = (line.strip().strip('"`') for use in uses for line in use.splitlines())
    return {workspace.below(path).path for path in paths if path}
