"""The members of an npm, pnpm, Yarn or Bun workspace."""

from vibegit.detect.folder import Folder

_DEPENDENCIES = ("dependencies", "devDependencies", "peerDependencies", "optionalDependencies")
_MAX_DEPTH = 50


def members(folder: Folder) -> dict[str, Folder]:
    """By package name, or by path for those with none. Empty unless the folder is a workspace's root."""
    declared = folder.json("package.json")["workspaces"]
    patterns = (
        folder.yaml("pnpm-workspace.yaml")["packages"].lines or declared.lines or declared["packages"].lines
    )
    excluded = {place.path for pattern in patterns if pattern[0] == "!" for place in folder.glob(pattern[1:])}
    found: dict[str, Folder] = {}
    for place in (place for pattern in patterns if pattern[0] != "!" for place in folder.glob(pattern)):
        if place.path not in excluded and place.path != folder.path and place.has("package.json"):
            excluded.add(place.path)
            name = place.json("package.json")["name"].text
            found[name if name and name not in found else place.path] = place
    return found


def root_of(folder: Folder) -> Folder:
    """The root of the workspace that the folder is a member of, or else the folder itself."""
    return next((parent for parent in folder.parents if folder in parent.once(members).values()), folder)


def needed_by(folder: Folder) -> list[Folder]:
    """The packages of the same repository that it depends on at any depth, each after those that it needs."""
    seen = {folder}
    ordered: list[Folder] = []

    def visit(package: Folder, depth: int) -> None:
        for other in package.once(_local_dependencies) if depth < _MAX_DEPTH else ():
            if other not in seen:
                seen.add(other)
                visit(other, depth + 1)
                ordered.append(other)

    visit(folder, 0)
    return ordered


def is_unbuilt(folder: Folder) -> bool:
    """Whether a file that importing the package loads is missing from the repository."""
    package = folder.json("package.json")
    entries = [package["exports"]["."] or package["exports"], package["main"], package["types"]]
    for entry in entries:
        entries += [entry[name] for name in entry.names]
    paths = [entry.text for entry in entries if entry.text and "*" not in entry.text]
    return not all(folder.has(path, f"{path}.js") for path in paths)


def _local_dependencies(folder: Folder) -> list[Folder]:
    package = folder.json("package.json")
    home = root_of(folder)
    siblings = home.once(members)
    found = []
    for kind in _DEPENDENCIES:
        for name in package[kind].names:
            scheme, _, path = package[kind][name].text.partition(":")
            if scheme in ("file", "link", "portal") and folder.has(f"{path}/package.json"):
                found.append(folder.below(path))
            elif name in siblings and scheme != "npm":
                found.append(siblings[name])
    return found
