"""Records the tests that both failed and passed on one tree, and keeps them on record until they are edited."""

from collections.abc import Iterator, Sequence

from vibegit.flow.documents.validation import Flake, Validation
from vibegit.git.objects import Objects, blob_id
from vibegit.verdict.command_runs import CommandRun
from vibegit.verdict.comparison import Comparison
from vibegit.verdict.failures import Judged
from vibegit.verdict.file_kinds import FileKind, kind_of
from vibegit.verdict.test_pairs import is_touched


def found(
    comparison: Comparison, judged: Sequence[Judged], base_runs: Sequence[CommandRun]
) -> Iterator[Flake]:
    for one in judged:
        for name in one.flaky:
            test = one.run.tests.get(name)
            file = test.file if test else ""
            touched = is_touched(comparison, test, base_runs)
            yield Flake(test=name, file=file, blob=_version(comparison, file), is_touched=touched)


def with_earlier(objects: Objects, validation: Validation, earlier: Validation) -> Validation:
    """A flaky test may pass this time. It is none the better for it, unless its file has changed."""
    seen = {flake.test for flake in validation.flakes}
    unseen = [flake for flake in earlier.flakes if flake.is_touched and flake.test not in seen]
    if not unseen:
        return validation
    comparison = Comparison(objects, validation.base_tree, validation.tree, ())
    kept = (flake for flake in unseen if flake.blob == _version(comparison, flake.file))
    return validation.but(flakes=(*validation.flakes, *kept))


def _version(comparison: Comparison, file: str) -> str:
    """Where the runner names no file, the test could be in any test file that the change touches."""
    if file:
        return blob_id(comparison.objects.read(comparison.code, file) or b"")
    paths = sorted(path for path in comparison.changes if _may_hold_tests(path))
    return blob_id(b"\0".join(comparison.objects.content(comparison.changes[path].new) for path in paths))


def _may_hold_tests(path: str) -> bool:
    return kind_of(path, set(), set()) is FileKind.TEST or path.endswith(".rs")
