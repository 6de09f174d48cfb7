"""The shapes that several of Azure DevOps's answers share."""

from typing import Generic, TypeVar

from pydantic import ConfigDict
from pydantic.alias_generators import to_camel

from vibegit.models import Frozen

T = TypeVar("T")


class Wire(Frozen):
    """As it stands, an answer whose content does not matter."""

    model_config = ConfigDict(alias_generator=to_camel)


class Many(Wire, Generic[T]):
    value: tuple[T, ...]


class Identity(Wire):
    """A person is known by `id`: anyone can take another's display name."""

    id: str = ""
    descriptor: str = ""
    is_container: bool = False


class Ref(Wire):
    id: str


class Numbered(Wire):
    id: int


class Commit(Wire):
    commit_id: str = ""


class Repository(Wire):
    id: str
    project: Ref
    default_branch: str = ""


class Connection(Wire):
    authenticated_user: Identity


class Problem(Wire):
    message: str = ""
