"""The commands of a Maven project, or of one of its modules."""

import posixpath
import re
import shlex

from vibegit.config import Commands
from vibegit.detect import scripts
from vibegit.detect.folder import Folder

MANIFESTS: tuple[str, ...] = ("pom.xml", ".mvn/*", ".mvn/wrapper/*")

_MAX_MODULES = 2_000
# Surefire downloads its runner only when it has found a test class, so `dependency:go-offline` misses it. This
# filter finds every class and no method. Code that does not compile may be the task, and is let through.
_FETCH_ONLY = (
    "'-Dtest=*#noSuchTest' -Dsurefire.failIfNoSpecifiedTests=false -DfailIfNoTests=false "
    "-Dmaven.test.failure.ignore -Dmaven.compiler.failOnError=false"
)
_FETCH_ONLY_INTEGRATION = (
    "'-Dit.test=*#noSuchTest' -Dfailsafe.failIfNoSpecifiedTests=false -Dit.failIfNoSpecifiedTests=false"
)
# Plugins that a build may run to rewrite the sources, by their goal.
_FORMATTERS = {
    ("spotless-maven-plugin", "apply"): "-Dspotless.apply.skip",
    ("formatter-maven-plugin", "format"): "-Dformatter.skip",
    ("fmt-maven-plugin", "format"): "-Dfmt.skip",
    ("impsort-maven-plugin", "sort"): "-Dimpsort.skip",
    ("sortpom-maven-plugin", "sort"): "-Dsort.skip",
    ("spring-javaformat-maven-plugin", "apply"): "-Dspring-javaformat.skip",
    ("license-maven-plugin", "format"): "-Dlicense.skip",
}


def commands(folder: Folder) -> Commands | None:
    if not folder.has("pom.xml"):
        return None
    root = next((top for top in reversed(folder.parents) if folder.path in top.once(_modules)), folder)
    program = "./mvnw" if root.has("mvnw") else "mvn"
    maven = " ".join([program, "--batch-mode", *_skipped_formatters(root)])
    phase = _phase(root)
    fetch = f"{maven} --quiet {phase} {_FETCH_ONLY}"
    if phase == "verify":
        fetch += f" {_FETCH_ONLY_INTEGRATION}"
    scope = ""
    if folder != root:
        module = posixpath.relpath(f"/{folder.path}", f"/{root.path}")
        scope = f" --projects {shlex.quote(f'./{module}')} --also-make"
    return Commands(
        # What set-up leaves is kept, and Maven would run the classes of a test that has since been deleted.
        setup=root.inside(f"{fetch} && {maven} --quiet clean"),
        checks=root.inside(f"{maven} --offline --fail-at-end{scope} {phase}"),
    )


def _modules(top: Folder) -> set[str]:
    """At any depth."""
    found: set[str] = set()
    pending = [top] if top.has("pom.xml") else []
    while pending and len(found) < _MAX_MODULES:
        parent = pending.pop()
        for path in re.findall(r"<(?:module|subproject)>\s*([^<\0]+?)\s*</", _pom(parent)):
            module = parent.below(posixpath.dirname(path) if path.endswith(".xml") else path)
            if module.path not in found:
                found.add(module.path)
                pending.append(module)
    return found


def _phase(root: Folder) -> str:
    """As far as CI goes, since integration tests and linters come after `test`. It never installs."""
    calls = [call for call in scripts.ci_calls(root) if call.program in ("mvn", "mvnw")]
    goals = {
        word for call in calls if not re.search(r"skipTests|test\.skip", call.line) for word in call.arguments
    }
    if goals & {"verify", "install"}:
        return "verify"
    return "package" if "package" in goals else "test"


def _skipped_formatters(root: Folder) -> list[str]:
    plugins = re.findall(r"(?s)<plugin>.*?</plugin>", _pom(root))
    return [
        option
        for (name, goal), option in _FORMATTERS.items()
        if any(f">{name}<" in plugin and f"<goal>{goal}<" in plugin for plugin in plugins)
    ]


def _pom(folder: Folder) -> str:
    return re.sub(r"(?s)<!--.*?-->", "", folder.text("pom.xml"))
