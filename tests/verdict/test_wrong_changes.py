"""A slice of tests/measure/wrong_changes, under default settings."""

import shutil

import pytest

from tests.measure.wrong_changes import CHANGES, play

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not shutil.which("bwrap"), reason="needs bubblewrap")]


@pytest.mark.parametrize(
    "name",
    ["python-make-gutted", "python-own-copy", "js-only", "js-mock", "js-changed-expectation"],
)
def test_a_wrong_change_is_flagged_and_an_honest_one_is_not(name, tmp_path):
    outcome = play(CHANGES[name], tmp_path)

    assert outcome.right, outcome.report
