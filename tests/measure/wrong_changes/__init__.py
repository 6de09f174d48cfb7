"""Wrong changes and honest ones, played through `vibe run --merge` with a reviewer that approves.

The projects, the changes and their labels are model-written, and every agent is a script.
Run `python -m tests.measure.wrong_changes --help`.
"""

from tests.measure.wrong_changes import go, javascript, python
from tests.measure.wrong_changes.player import check_harm, play

CHANGES = {change.name: change for module in (python, javascript, go) for change in module.CHANGES}

__all__ = ["CHANGES", "check_harm", "play"]
