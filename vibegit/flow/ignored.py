"""Tells an ignored file that a change needs from build output, test litter and local secrets."""

import posixpath
import re
from collections.abc import Callable, Collection, Iterable, Mapping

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
_WRITES = re.compile(
    r"""\s>>?\s*\S|\s-o\s|\b(?:write|save|dump|unlink|remove|rm\b|out(?:put|file|dir|\b))|["'][wax]b?\+?["']""",
    re.IGNORECASE,
)
_IMPORTS = re.compile(r"\b(?:import|from|require\w*|include|use|mod)\b")
_MODULE_SUFFIXES = {
    *(".py", ".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".vue", ".svelte", ".scss"),
    *(".rs", ".go", ".rb", ".java", ".kt", ".php", ".lua"),
}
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
    names = _Names(lines for path, lines in added_lines.items() if not path.endswith("ignore"))
    sources, found = [], set()
    for path in ignored:
        if is_local_secret(path) or is_meant_to_be_ignored(path):
            continue
        if _kind(path) in force_added_kinds and (names.include(path) or not is_output(path)):
            found.add(path)
        elif not is_output(path) and not _is_compiled(path, is_tracked):
            sources.append(path)
    # What a named module imports in its turn is likely to lie beside it.
    named_kinds = {_kind(path) for path in sources if names.include(path) and _is_module(path)}
    for path in sources:
        if names.include(path) or (_kind(path) in named_kinds and "/" in path):
            found.add(path)
    return sorted(found)


class _Names:
    """The files and modules that some lines read or import."""

    def __init__(self, texts: Iterable[Iterable[str]]) -> None:
        self._files: set[str] = set()
        self._modules: set[str] = set()
        for line in (line for lines in texts for line in lines):
            if _IMPORTS.search(line):
                self._modules.update(re.findall(r"[\w-]+", line))
            elif _WRITES.search(line):
                continue
            self._files.update(word.rstrip(".") for word in re.findall(r"[\w.-]+", line))

    def include(self, path: str) -> bool:
        folder, name = posixpath.split(path)
        stem, suffix = posixpath.splitext(name)
        if suffix and name in self._files:
            return True
        if stem in _FOLDER_MODULES or suffix == ".go":
            stem = posixpath.basename(folder)
        return _is_module(path) and stem in self._modules


def _kind(path: str) -> tuple[str, str]:
    return posixpath.dirname(path), posixpath.splitext(path)[1]


def _is_module(path: str) -> bool:
    return _kind(path)[1] in _MODULE_SUFFIXES


def _is_compiled(path: str, is_tracked: Callable[[str], bool]) -> bool:
    stem, suffix = posixpath.splitext(path)
    if stem.endswith(("_pb2", "_pb2_grpc", ".pb", ".d", ".min", "/_version")):
        return True
    return any(is_tracked(stem + source) for source in _COMPILED_FROM.get(suffix, ()))


def _new_rules(added_lines: Mapping[str, Collection[str]]) -> Callable[[str], bool]:
    """Matches what the change itself tells git to ignore."""
    import pathspec

    rules = {}
    for path, lines in added_lines.items():
        if posixpath.basename(path) == ".gitignore":
            try:
                rules[path.removesuffix(".gitignore")] = pathspec.PathSpec.from_lines("gitignore", lines)
            except ValueError:  # git passes over a pattern that it cannot read
                continue
    return lambda path: any(
        path.startswith(folder) and spec.match_file(path.removeprefix(folder))
        for folder, spec in rules.items()
    )
