"""The commands of a Gradle build, or of one of its projects."""

import posixpath
import shlex

from vibegit.config import Commands
from vibegit.detect import scripts
from vibegit.detect.folder import Folder

_BUILDS = ("build.gradle", "build.gradle.kts")
_SETTINGS = ("settings.gradle", "settings.gradle.kts")

MANIFESTS: tuple[str, ...] = (
    "*.gradle",
    "*.gradle.kts",
    "gradle.properties",
    "gradle-wrapper.properties",
    "*.versions.toml",
    "gradle.lockfile",
)

# Gradle has no task that downloads everything: `dependencies` reads only one project's metadata. The view is
# lenient, since it also meets configurations that no build ever resolves.
_FETCH = (
    'allprojects { p -> p.tasks.register("vibeFetch") { doLast { p.configurations.findAll { it.canBeResolved }'
    ".each { c -> c.incoming.artifactView { v -> v.lenient(true) }.files.files } } } }"
)
_PLUGIN_BUILDS = ("buildSrc", "build-logic")
_OUTPUTS = (".gradle", ".kotlin", "build")


def commands(folder: Folder) -> Commands | None:
    if not folder.has(*_BUILDS, *_SETTINGS):
        return None
    root = next((place for place in (folder, *folder.parents) if place.has(*_SETTINGS)), folder)
    if root.parents and posixpath.basename(root.path) in _PLUGIN_BUILDS:
        return None  # it is part of the build above it
    gradle = f"{'./gradlew' if root.has('gradlew') else 'gradle'} --no-daemon --console=plain"
    fetch = (
        f"script=$(mktemp) && echo '{_FETCH}' > \"$script\" && "
        f'{gradle} --quiet -Dorg.gradle.configuration-cache=false --init-script "$script" vibeFetch'
    )
    scope = ""
    if folder != root:
        project = posixpath.relpath(f"/{folder.path}", f"/{root.path}")
        scope = f" --project-dir {shlex.quote(f'./{project}')}"
    return Commands(
        setup=root.inside(f"{fetch} && {shlex.join(['rm', '-rf', *_outputs(root)])}"),
        # A test task that is up to date writes no report.
        checks=root.inside(f"{gradle} --offline --continue{scope} cleanTest {_task(root)}"),
        lock=root.inside(f"{gradle} --quiet dependencies --write-locks")
        if root.has("gradle.lockfile")
        else (),
    )


def _outputs(root: Folder) -> list[str]:
    """Every check writes in these. If set-up had left them, it would have to run again each time."""
    builds = ["", *(f"{name}/" for name in _PLUGIN_BUILDS if root.has(name))]
    return [build + name for build in builds for name in _OUTPUTS if not root.has(build + name)]


def _task(root: Folder) -> str:
    """`check` adds the linters, which count only if CI runs them."""
    calls = [call for call in scripts.ci_calls(root) if call.program in ("gradle", "gradlew")]
    return "check" if any({"check", "build"}.intersection(call.arguments) for call in calls) else "test"
