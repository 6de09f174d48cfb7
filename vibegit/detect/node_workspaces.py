"""The members of an npm, pnpm, Yarn or Bun workspace."""

from vibegit.detect.folder import Folder

_DEPENDENCIES = ("dependencies", "devDependencies", "peerDependencies", "optionalDependencies")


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
    """The other members that it depends on at any depth, each after those that it needs."""
    everyone = root_of(folder).once(members)
    seen = {folder.path}
    ordered: list[Folder] = []

    def visit(member: Folder) -> None:
        package = member.json("package.json")
        for name in (name for kind in _DEPENDENCIES for name in package[kind].names):
            if name in everyone and everyone[name].path not in seen:
                seen.add(everyone[name].path)
                visit(everyone[name])
                ordered.append(everyone[name])

    visit(folder)
    return ordered
