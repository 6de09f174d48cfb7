"""Tells an ignored file that a change needs from build output, test litter and local secrets."""

import posixpath
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import suppress

_OUTPUT_FOLDER = re.compile(
    r"(?:^|/)(?:_?build|dist|target|out|output|obj|Debug|Release|coverage|htmlcov|te?mp|logs?|\.?cache|\.?venv"
    r"|site-packages|test-results|CMakeFiles|cmake-build-[^/]*|[^/]*\.(?:egg|dist)-info|_site"
    r"|\.(?:tox|nox|next|nuxt|gradle|terraform|hypothesis|turbo|svelte-kit|nyc_output|parcel-cache))/"
)
_OUTPUT_FILE = re.compile(
    r"(?:\.(?:[oad]|l[oa]|obj|so|dylib|dll|exe|class|jar|whl|py[cod]|gc(?:da|no)|map|tsbuildinfo|log|out|te?mp"
    r"|bak|orig|rej|sw[op]|pid|lock|db|sqlite3?|prof|lcov|test)|~"
    r"|(?:^|/)(?:\.?coverage(?:\.xml|\.json)?|junit\.xml|package-lock\.json|\.eslintcache))$"
)
_LOCAL_SECRETS = re.compile(
    r"(?:^|/)(?:\.env(?:rc|\.(?!example|sample|template|dist)[^/]+)?|\.(?:npmrc|pypirc|netrc)"
    r"|(?:secrets?|credentials)(?:\.(?:json|toml|ya?ml|ini|txt))?|id_(?:rsa|ed25519|ecdsa))$"
    r"|\.(?:env|pem|key|p12|pfx|jks|keystore|tfvars|tfstate)$"
)
_TEST_FOLDER = re.compile(r"(?:^|/)_*(?:tests?|specs?|fixtures?|test_?data|samples?|examples?)_*/")
_DATA_SUFFIXES = (".log", ".out", ".map", ".lock", ".db", ".sqlite", ".sqlite3", ".bak", ".orig")
_WRITES = re.compile(
    r"""\s>>?\s*\S|\s-o\s|\b(?:write|save|dump|unlink|remove|rm\b|(?<![./])out(?:put|file|dir|\b))"""
    r"""|["'][wax]b?\+?["']""",
    re.IGNORECASE,
)
_READS = re.compile(r"\b(?:open|read|cat\b)", re.IGNORECASE)
# A line that is only a quoted path is in one of Go's import blocks.
_IMPORTS = re.compile(r'\b(?:import|from|require\w*|include|use|mod)\b|^\t"[\w.-]+/[\w./-]+"$')
_PROSE_FILE = re.compile(r"\.(?:md|markdown|rst|adoc)$|(?:^|/)(?:README|CHANGES|CHANGELOG|NEWS)(?:\.txt)?$")
_COMMENT = re.compile(r"\s*(?:#|//|/?\*+)\s")
_NEEDED_BY_PROSE = re.compile(
    r"""(?:!\[[^]]*]\(|src=["']|::\s*)[\w./-]+|[\w.-]*\.(?:example|sample|template)\b"""
)
_MODULE_SUFFIXES = {
    *(".py", ".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".vue", ".svelte", ".scss"),
    *(".rs", ".go", ".rb", ".java", ".kt", ".php", ".lua"),
}
_SCRIPT_SUFFIXES = (".js", ".mjs", ".cjs")
_FOLDER_MODULES = {"__init__", "index", "mod"}
_COMPILED_FROM = {
    ".js": (".ts", ".tsx", ".coffee"),
    ".css": (".scss", ".sass", ".less"),
    ".c": (".pyx", ".y"),
}


def is_output(path: str) -> bool:
    return bool(_OUTPUT_FOLDER.search(path) or _OUTPUT_FILE.search(path))


def is_local_secret(path: str) -> bool:
    return bool(_LOCAL_SECRETS.search(path))


def needed(
    ignored: Iterable[str],
    added_lines: Mapping[str, Collection[str]],
    tracked_though_ignored: Iterable[str],
    is_tracked: Callable[[str], bool],
) -> list[str]:
    """Those that the change reads or imports, and those beside files of their kind that were force-added.

    `added_lines` has the lines that the change adds, by file.
    """
    is_meant_to_be_ignored = _new_rules(added_lines)
    force_added_kinds = set(map(_kind, tracked_though_ignored))
    names = _References(_referring_lines(added_lines))
    sources, found = [], set()
    for path in ignored:
        if is_local_secret(path) or is_meant_to_be_ignored(path):
            continue
        if _kind(path) in force_added_kinds and (names.include(path) or not is_output(path)):
            found.add(path)
        elif not _is_compiled(path, is_tracked) and (not is_output(path) or names.use_as_input(path)):
            sources.append(path)
    # What a named module imports in its turn is likely to lie beside it.
    named_kinds = {_kind(path) for path in sources if names.include(path) and _is_module(path)}
    for path in sources:
        if names.include(path) or (_kind(path) in named_kinds and "/" in path):
            found.add(path)
    return sorted(found)


def _referring_lines(added_lines: Mapping[str, Collection[str]]) -> Iterator[str]:
    """The lines of code. Prose needs only the files that it embeds, and templates."""
    for path, lines in added_lines.items():
        if path.endswith("ignore"):
            continue
        for line in lines:
            if _PROSE_FILE.search(path) or _COMMENT.match(line):
                yield from _NEEDED_BY_PROSE.findall(line)
            else:
                yield line


class _References:
    """The files and modules that some lines read or import."""

    def __init__(self, lines: Iterable[str]) -> None:
        self._files: set[str] = set()
        self._modules: set[str] = set()
        self._read: set[str] = set()
        self._written: set[str] = set()
        for line in lines:
            words = [word.rstrip(".") for word in re.findall(r"[\w.-]+", line)]
            if _IMPORTS.search(line):
                self._modules.update(re.findall(r"[\w-]+", line))
            elif _WRITES.search(line):
                self._written.update(words)
                continue
            self._files.update(words)
            if _READS.search(line):
                self._read.update(words)

    def include(self, path: str) -> bool:
        folder, name = posixpath.split(path)
        stem, suffix = posixpath.splitext(name)
        if suffix and name in self._files:
            return True
        if stem in _FOLDER_MODULES or suffix == ".go":
            stem = posixpath.basename(folder)
        return _is_module(path) and stem in self._modules

    def use_as_input(self, path: str) -> bool:
        """Whether a file that is named like output is a module that they import, or data that they only read."""
        name = posixpath.basename(path)
        if name in self._written or not self.include(path):
            return False
        if _is_module(path):
            folders = [found.strip("/") for found in _OUTPUT_FOLDER.findall(path)]
            return self._modules.issuperset(folders)
        if _OUTPUT_FILE.search(path) and not name.endswith(_DATA_SUFFIXES):
            return False
        return bool(_TEST_FOLDER.search(path)) or (name.endswith((".log", ".out")) and name in self._read)


def _kind(path: str) -> tuple[str, str]:
    return posixpath.dirname(path), posixpath.splitext(path)[1]


def _is_module(path: str) -> bool:
    return _kind(path)[1] in _MODULE_SUFFIXES


def _is_compiled(path: str, is_tracked: Callable[[str], bool]) -> bool:
    stem, suffix = posixpath.splitext(path)
    if stem.endswith(("_pb2", "_pb2_grpc", ".pb", ".d", ".min", "/_version")):
        return True
    if suffix in _SCRIPT_SUFFIXES and (output := _OUTPUT_FOLDER.search(path)):
        package = path[: output.start()]
        if not package or is_tracked(f"{package}/package.json"):
            return True
    return any(is_tracked(stem + source) for source in _COMPILED_FROM.get(suffix, ()))


def _new_rules(added_lines: Mapping[str, Collection[str]]) -> Callable[[str], bool]:
    """Matches what the change itself tells git to ignore."""
    import pathspec

    rules = {}
    for path, lines in added_lines.items():
        if posixpath.basename(path) == ".gitignore":
            with suppress(ValueError):  # git passes over a pattern that it cannot read
                rules[path.removesuffix(".gitignore")] = pathspec.PathSpec.from_lines("gitignore", lines)
    return lambda path: any(
        path.startswith(folder) and spec.match_file(path.removeprefix(folder))
        for folder, spec in rules.items()
    )
