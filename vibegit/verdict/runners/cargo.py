"""Cargo's results, from its JSON list of test programs and the text that each of them prints."""

import os
import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from pydantic import AliasPath, Field, ValidationError

from vibegit.models import Frozen
from vibegit.text import uncoloured
from vibegit.verdict.reports import libtest, shims
from vibegit.verdict.reports.report_files import find_reports, json_lines
from vibegit.verdict.reports.unique_ids import merged
from vibegit.verdict.runners.base import TestReport, TestResult, TestStatus

_BUILT = '{"reason":"build-finished","success":true}'
_HEADING = re.compile(r"(?:     Running |   Doc-tests )(.+)\n")
_NOT_BUILT = re.compile(
    r"^error: (?:could not compile|failed to run custom build command for) `([\w-]+)", re.M
)
_PROGRAM_FAILED = re.compile(r"^error: (?:doc)?test failed, to rerun pass ", re.M)
_DOC_TEST = re.compile(r"(.+?) - (.*?) ?\(line (\d{1,9})\)")
_PROGRAM_KINDS = ("bin", "test", "example", "bench")
_KEPT_WITH_VALUE = re.compile(
    r"-[pFZ]|--(?:package|exclude|features|manifest-path|target|target-dir|profile|config|test-threads)"
)
_KEPT_ALONE = re.compile(
    r"\+.+|-r|-[pF].+|--(?:workspace|all|all-features|no-default-features|release|offline|locked|frozen"
    r"|ignored|include-ignored)"
)
_MAX_FILTERS = 200

Source = Callable[[Path], str]
"""The text of a file, by its path from the repository's root."""


class _Target(Frozen):
    package_id: str
    manifest_path: str
    executable: str | None = None
    name: str = Field(validation_alias=AliasPath("target", "name"))
    kind: str = Field(validation_alias=AliasPath("target", "kind", 0))
    root_file: str = Field(validation_alias=AliasPath("target", "src_path"))

    @property
    def package(self) -> str:
        """From `path+file:///folder#name@1.0.0`, `path+file:///name#1.0.0` or, in old versions, `name 1.0.0`."""
        if " " in self.package_id:
            return self.package_id.split(" ")[0]
        address, _, fragment = self.package_id.partition("#")
        return fragment.split("@")[0] if "@" in fragment else address.rpartition("/")[2]

    @property
    def label(self) -> str:
        """As cargo-nextest names test programs."""
        if self.kind == "test":
            return f"{self.package}::{self.name}"
        if self.kind in _PROGRAM_KINDS:
            return f"{self.package}::{self.kind}/{self.name}"
        return self.package

    @property
    def selector(self) -> tuple[str, ...]:
        return (f"--{self.kind}", self.name) if self.kind in _PROGRAM_KINDS else ("--lib",)


class _Found(NamedTuple):
    """A result, and the flags and the filter that run it again."""

    test: TestResult
    selector: tuple[str, ...] = ()
    filter: str = ""


def prepare(folder: Path, worktree: Path) -> str:
    return shims.install("cargo", folder)


def read(folder: Path, worktree: Path) -> TestReport:
    source = cache(partial(_read_source, worktree))
    tests: list[TestResult] = []
    commands: dict[str, str] = {}
    for run in find_reports(folder, "run-*"):
        found = list(_parse(uncoloured(shims.read_text(folder, run / "output")), worktree, source))
        tests += [one.test for one in found]
        arguments = shims.read_text(folder, run / "arguments").split("\0")
        commands = _file_commands(found, arguments, worktree) | commands
    return TestReport(tests=tuple(merged(tests)), file_commands=commands)


def _read_source(worktree: Path, file: Path) -> str:
    return shims.read_text(worktree, worktree / file)


def _parse(output: str, worktree: Path, source: Source) -> Iterator[_Found]:
    build, is_built, tests = output.partition(_BUILT)
    if not is_built:
        yield from _build_failures(build)
        return
    for target, is_doc, text in _sections(tests, list(_targets(build))):
        results = libtest.parse(text)
        if is_doc:
            found = list(_doc_tests(target, results, worktree, source))
        else:
            found = list(_tests(target, results, worktree, source))
        yield from found
        has_failed = results.is_cut_short or bool(_PROGRAM_FAILED.search(text))
        is_explained = any(one.test.status is TestStatus.FAILED for one in found)
        # The program as a whole stands for tests that it did not name: it crashed, or has `harness = false`.
        if (has_failed and not is_explained) or not (results.has_started or is_doc):
            label = f"{target.label}::doc" if is_doc else target.label
            test = TestResult(id=label, name=target.name, status=TestStatus.PASSED)
            if has_failed:
                test = test.but(status=TestStatus.FAILED, message=text[-4000:].strip())
            if not is_doc and (file := shims.from_root(worktree, target.root_file)):
                test = test.but(file=str(file))
            yield _Found(test, target.selector)


def _build_failures(build: str) -> Iterator[_Found]:
    text = "".join(line for line in build.splitlines(keepends=True) if not line.startswith('{"reason":"'))
    parts = re.split(r"^(?=error|warning)", text, flags=re.M)
    message = "".join(part for part in parts if part.startswith("error")).strip()
    for name in _NOT_BUILT.findall(text):
        yield _Found(
            TestResult(id=name, name=name, status=TestStatus.FAILED, message=message, is_load_error=True)
        )


def _targets(build: str) -> Iterator[_Target]:
    for record in json_lines(build.encode()):
        try:
            yield _Target.model_validate(record)
        except ValidationError:
            continue


def _sections(output: str, targets: list[_Target]) -> Iterator[tuple[_Target, bool, str]]:
    """Each program's text, and whether it ran doc tests. A heading from another Cargo starts no section."""
    programs = {Path(target.executable).name: target for target in targets if target.executable}
    libraries = {
        target.name.replace("-", "_"): target
        for target in sorted(targets, key=lambda target: "path+" in target.package_id)
        if target.kind not in (*_PROGRAM_KINDS, "custom-build")
    }
    starts = []
    for heading in _HEADING.finditer(output):
        if heading[0].startswith("   Doc-tests"):
            if target := libraries.get(heading[1].replace("-", "_")):
                starts.append((heading.start(), target, True))
        elif names := [
            name for name in re.findall(r"/([\w-]+-[0-9a-f]{16})\b", heading[1]) if name in programs
        ]:
            starts.append((heading.start(), programs[names[0]], False))
    ends = [start for start, _, _ in starts[1:]] + [len(output)]
    for (start, target, is_doc), end in zip(starts, ends, strict=False):
        yield target, is_doc, output[start:end]


def _tests(target: _Target, results: libtest.Results, worktree: Path, source: Source) -> Iterator[_Found]:
    root_file = shims.from_root(worktree, target.root_file)
    for path, status in results.statuses.items():
        *modules, name = path.split("::")
        file = _module_file(root_file, modules, source) if root_file else None
        if path in results.doubtful and not (file and _defines(source(file), modules, name)):
            continue
        test = TestResult(
            id=f"{target.label} {path}",
            name=name,
            status=status,
            file=str(file or ""),
            message=results.messages.get(path, ""),
        )
        yield _Found(test, target.selector, path)


def _defines(text: str, modules: list[str], name: str) -> bool:
    has_function = bool(re.search(rf"\bfn\s+{re.escape(name)}\b", text))
    return has_function and (name != "main" or bool(modules))


def _module_file(file: Path, modules: list[str], source: Source) -> Path:
    """Follows `mod name;` from the crate's root file. An inline module stays in the file that has it."""
    folder = file.parent
    for module in modules:
        folder /= module.removeprefix("r#")
        declaration = (
            rf'(?:#\[path\s*=\s*"([^"]+)"\]\s*(?:#\[.*\]\s*)*(?:pub\S*\s+)?)?\bmod\s+{re.escape(module)}\s*;'
        )
        if not (declared := re.search(declaration, source(file))):
            continue
        if declared[1]:
            named = Path(os.path.normpath(file.parent / declared[1]))
            if not named.is_absolute() and ".." not in named.parts:
                file, folder = named, named.parent
        else:
            file = next(filter(source, (Path(f"{folder}.rs"), folder / "mod.rs")), file)
    return file


def _doc_tests(target: _Target, results: libtest.Results, worktree: Path, source: Source) -> Iterator[_Found]:
    """The examples of one item are numbered in their order, since a line number changes with any edit above it."""
    seen: Counter[str] = Counter()
    matches = filter(None, map(_DOC_TEST.fullmatch, results.statuses))
    for match in sorted(matches, key=lambda match: int(match[3])):
        file = _doc_file(target, match[1], worktree, source)
        title = f"{target.label}::doc {file or Path(match[1]).name} - {match[2]}".removesuffix(" - ")
        seen[title] += 1
        test = TestResult(
            id=title if seen[title] == 1 else f"{title} #{seen[title]}",
            name=match[2].rpartition("::")[2] or target.name,
            status=results.statuses[match[0]],
            file=str(file or ""),
            message=results.messages.get(match[0], ""),
        )
        yield _Found(test, ("--doc",), match[1])


def _doc_file(target: _Target, printed: str, worktree: Path, source: Source) -> Path | None:
    """The path is printed from the workspace's root, or by old versions from the package's."""
    for folder in Path(target.manifest_path).parents:
        if (file := shims.from_root(worktree, folder / printed)) and source(file):
            return file
    return None


def _file_commands(found: list[_Found], arguments: list[str], worktree: Path) -> dict[str, str]:
    """They keep the command's choice of packages and features, so that nothing is built again."""
    directory = shims.from_root(worktree, arguments[0])
    if directory is None:
        return {}
    root = os.path.relpath(worktree, worktree / directory)
    words = [word.replace(str(worktree), root) for word in arguments[1:]]
    split = words.index("--") if "--" in words else len(words)
    own, for_tests = _kept_flags(words[:split]), _kept_flags(words[split:])
    toolchain = [word for word in own[:1] if word.startswith("+")]
    start = ["cargo", *toolchain, "test", *own[len(toolchain) :]]

    filters: dict[str, dict[tuple[str, ...], set[str]]] = defaultdict(lambda: defaultdict(set))
    for one in found:
        if one.test.file:
            filters[one.test.file][one.selector].add(one.filter)
    commands = {}
    for file, by_selector in filters.items():
        lines = [
            shlex.join([*start, *selector, "--", *for_tests, *_filter_words(selector, names)])
            for selector, names in by_selector.items()
        ]
        commands[file] = shims.in_folder(directory, _run_all(lines))
    return commands


def _kept_flags(arguments: list[str]) -> list[str]:
    kept = []
    words = iter(arguments)
    for word in words:
        if _KEPT_WITH_VALUE.fullmatch(word):
            kept += [word, next(words, "")]
        elif _KEPT_ALONE.fullmatch(word) or _KEPT_WITH_VALUE.fullmatch(word.partition("=")[0]):
            kept.append(word)
    return kept


def _filter_words(selector: tuple[str, ...], names: set[str]) -> list[str]:
    if "" in names or len(names) > _MAX_FILTERS:
        return []
    return sorted(names) if selector == ("--doc",) else ["--exact", *sorted(names)]


def _run_all(lines: list[str]) -> str:
    if len(lines) == 1:
        return lines[0]
    return "(code=0; " + "".join(f"{line} || code=$?; " for line in lines) + "exit $code)"
