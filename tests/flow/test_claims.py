"""Which command stands for which acceptance criterion."""

import pytest

from vibegit.flow.claims import matched
from vibegit.flow.documents.criterion import Criterion


@pytest.mark.parametrize(
    ("written", "covered"),
    [
        ("2", [2]),
        ("1-3, 5", [1, 2, 3, 5]),
        ("1,4", [1, 4]),
        ("3 - 9999", [3, 4, 5]),
        ("3-1", []),
        ("4-2", [5]),
    ],
)
def test_criteria_can_share_a_command(written, covered):
    wanted = ["One.", "Two.", "Three.", "Four.", "4-2"]
    proofs = matched(wanted, [Criterion(criterion=written, command="make test")])
    assert [number for number, proof in enumerate(proofs, 1) if proof.command] == covered
