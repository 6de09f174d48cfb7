"""The tester's tests, and the disputes about them: `acceptance.json`. The files are in the folder beside it."""

import re
from collections.abc import Iterable
from pathlib import PurePosixPath

from vibegit.flow.documents.evidence import Proof
from vibegit.models import CaselessEnum, Frozen
from vibegit.text import one_line

FILE = "acceptance.json"
FOLDER = "acceptance"


class Ruling(CaselessEnum):
    OPEN = "open"
    STANDS = "stands"
    DROPPED = "dropped"


class Dispute(Frozen):
    file: str
    reason: str
    """The fixer's."""
    spec: str = ""
    """The id of the spec at that time."""
    ruling: Ruling = Ruling.OPEN
    ruling_reason: str = ""

    @property
    def summary(self) -> str:
        rulings = {
            Ruling.OPEN: f"No reviewer has ruled, and it is left out. {one_line(self.reason)}",
            Ruling.STANDS: f"The reviewer ruled that it stands. {one_line(self.ruling_reason)}",
            Ruling.DROPPED: f"The reviewer agreed, and it was dropped. {one_line(self.ruling_reason)}",
        }
        return f"The fixer disputed the acceptance test {one_line(self.file)}. {rulings[self.ruling]}".strip()


class Acceptance(Frozen):
    basis: tuple[str, ...]
    """The ids of the documents that the tester worked from."""
    files: tuple[str, ...] = ()
    """Empty if the tester gave nothing usable."""
    claims: tuple[Proof, ...] = ()
    is_added: bool = False
    """The build is over, and the files are in the code."""
    disputes: tuple[Dispute, ...] = ()

    @property
    def open_disputes(self) -> list[Dispute]:
        return [dispute for dispute in self.disputes if dispute.ruling is Ruling.OPEN]

    @property
    def in_force(self) -> list[str]:
        """The files that belong in the code."""
        return [file for file in self.files if file not in self._left_out]

    @property
    def claims_in_force(self) -> list[Proof]:
        """A command that names no file might run one that is left out."""
        if not self._left_out:
            return list(self.claims)
        kept = (claim for claim in self.claims if _names_one(claim.command, self.in_force))
        return [claim for claim in kept if not _names_one(claim.command, self._left_out)]

    @property
    def _left_out(self) -> list[str]:
        return [dispute.file for dispute in self.disputes if dispute.ruling is not Ruling.STANDS]

    def file_named(self, text: str) -> str | None:
        """A model may give a test's id, or only the file's name."""
        by_path = (file for file in self.files if file in text)
        by_name = (file for file in self.files if file.rpartition("/")[2] in text)
        return next(by_path, None) or next(by_name, None)

    def disputed(self, file: str, reason: str, spec: str) -> "Acceptance":
        """A ruling is final for as long as the spec stays as it is."""
        if file in self._left_out or any((one.file, one.spec) == (file, spec) for one in self.disputes):
            return self
        others = (dispute for dispute in self.disputes if dispute.file != file)
        return self.but(disputes=(*others, Dispute(file=file, reason=reason, spec=spec)))

    def renamed(self, old: str, new: str) -> "Acceptance":
        stem = PurePosixPath(new).stem
        return self.but(
            files=tuple(new if file == old else file for file in self.files),
            claims=tuple(
                claim.but(command=_stem(old).sub(lambda _: stem, claim.command)) for claim in self.claims
            ),
        )

    def ruled(self, file: str, ruling: Ruling, reason: str) -> "Acceptance":
        disputes = (
            dispute.but(ruling=ruling, ruling_reason=reason) if dispute.file == file else dispute
            for dispute in self.disputes
        )
        return self.but(disputes=tuple(disputes))


def _stem(file: str) -> re.Pattern[str]:
    """A command may name a file by its path, its module or its target. Each has this in it."""
    return re.compile(rf"(?<!\w){re.escape(PurePosixPath(file).stem)}(?![\w/])")


def _names_one(command: str, files: Iterable[str]) -> bool:
    return any(_stem(file).search(command) for file in files)
