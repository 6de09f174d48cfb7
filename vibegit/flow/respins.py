"""What is stored of the changes that are wanted of finished code."""

from datetime import datetime
from typing import Self

from vibegit.models import Frozen
from vibegit.text import one_line


class ChangeRequest(Frozen):
    """One change that a respin is to make."""

    title: str
    detail: str
    code: str = ""
    """The code tree when its respin began."""
    location: str = ""
    url: str = ""
    thread: str | None = None
    declined: bool = False
    """The respin's agent said that it left this as it is."""

    @classmethod
    def of(cls, text: str) -> Self:
        return cls(title=one_line(text, 100), detail=text.strip())


class Respins(Frozen):
    waiting: tuple[ChangeRequest, ...] = ()
    due_at: datetime | None = None
    """When the quiet period ends."""
    asked: bool = False
    """A person wants it now."""
    building: tuple[ChangeRequest, ...] = ()
    flow_blob: str | None = None
    """Of the respin flow, while its steps are part of the run's."""
    made: tuple[ChangeRequest, ...] = ()
    """By the last respin, until the pull request has been told."""
    left: tuple[ChangeRequest, ...] = ()
    count: int = 0
    for_checks: int = 0
    """How many of them red checks asked for."""
