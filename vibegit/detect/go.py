"""The commands of a Go module or workspace."""

from vibegit.config import Commands
from vibegit.detect.folder import Folder

MANIFESTS: tuple[str, ...] = ("go.mod", "go.sum", "go.work", "go.work.sum")


def commands(folder: Folder) -> Commands | None:
    if folder.has("go.work"):
        # `./...` stops at the edge of a module, so each one is named.
        packages, lock = "$(go list -m -f '{{.Dir}}/...')", ["go work sync"]
    elif folder.has("go.mod"):
        packages, lock = "./...", ["go mod tidy"]
    else:
        return None
    vendored = folder.has("vendor/modules.txt")
    if vendored:
        lock.append("go work vendor" if folder.has("go.work") else "go mod vendor")
    return Commands(
        setup=() if vendored else folder.inside("go mod download"),
        checks=folder.inside(f"go vet {packages}", f"go test {packages}"),
        lock=folder.inside(*lock),
    )
