"""The commands of a Ruby project."""

import re

from vibegit.config import Commands
from vibegit.detect import scripts
from vibegit.detect.folder import Folder

MANIFESTS: tuple[str, ...] = ("Gemfile", "Gemfile.lock", "*.gemspec", "gems.rb", "gems.locked")

# The user's gems serve if they are enough. They cannot be added to, so missing ones go into the worktree.
_INSTALL = "{ bundle check || { bundle config set --local path vendor/bundle && bundle install; }; }"
_TEST_TASK = re.compile(
    r"""TestTask\.(?:new|create)(?:\(?\s*[:"']?test\b|\(\)|\s*(?:do|\{|$))|^\s*task\W+test\b""", re.M
)
_TEST_FILES = {"*_test.rb": r".*_test\.rb", "test_*.rb": r"test_(?!helper).*\.rb"}


def commands(folder: Folder) -> Commands | None:
    """None with no tests, since a Gemfile is often there only for a site of docs."""
    has_bundle = folder.has("Gemfile", "gems.rb")
    if not has_bundle and not folder.has("Rakefile") and not _gemspecs(folder):
        return None
    tests = _tests(folder)
    if not tests:
        return None
    lines = [*tests, *_linters(folder)]
    if not has_bundle:
        return Commands(checks=folder.inside(*lines))
    # A tracked config is put back after set-up, so the path cannot be kept in it.
    bundle = "BUNDLE_PATH=vendor/bundle bundle" if folder.has(".bundle/config") else "bundle"
    return Commands(
        setup=folder.inside(_INSTALL if bundle == "bundle" else f"{bundle} install"),
        checks=folder.inside(*(f"{bundle} exec {line}" for line in lines)),
        lock=folder.inside("bundle lock") if folder.has("Gemfile.lock", "gems.locked") else (),
    )


def _tests(folder: Folder) -> list[str]:
    declared = "".join(map(folder.text, ("Gemfile", "gems.rb", "Rakefile", *_gemspecs(folder))))
    lines = []
    if folder.has("spec") and (folder.has(".rspec") or "rspec" in declared.lower()):
        lines.append("rspec")
    patterns = _test_patterns(folder)
    if folder.has("bin/rails") and patterns:
        lines.append("bin/rails test")
    elif _TEST_TASK.search(_rakefile(folder)) and (patterns or not lines):
        lines.append("rake test")
    elif patterns:
        load = f'Dir["./test/**/{{{",".join(patterns)}}}"].sort.each {{ |file| require file }}'
        lines.append(f"ruby -Ilib -Itest -e '{load}'")
    return lines


def _test_patterns(folder: Folder) -> list[str]:
    if not folder.has("test"):
        return []
    names = [name for place in folder.glob("test/**") for name in place.names]
    return [
        glob for glob, pattern in _TEST_FILES.items() if any(re.fullmatch(pattern, name) for name in names)
    ]


def _linters(folder: Folder) -> list[str]:
    """Only one that the project has to pass: many keep settings for a linter that they do not."""
    words = {word for call in scripts.ci_calls(folder) for word in call.command if call.program != "gem"}
    default = re.search(r"(?m)^\s*task\W+default\b.*", _rakefile(folder))
    words.update(re.findall(r"\w+", default[0]) if default else ())
    if "rubocop" in words:
        return ["rubocop"]
    return ["standardrb"] if words & {"standardrb", "standard"} else []


def _rakefile(folder: Folder) -> str:
    return re.sub(r"(?m)^\s*#.*|\r", "", folder.text("Rakefile"))


def _gemspecs(folder: Folder) -> list[str]:
    return [name for name in folder.names if name.endswith(".gemspec")]
