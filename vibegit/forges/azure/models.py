"""The shapes that several of Azure DevOps's answers share."""

from typing import Generic, TypeVar

from pydantic.alias_generators import to_camel

from vibegit.models import Frozen

T = TypeVar("T")


class Payload(Frozen, alias_generator=to_camel):
    """The base model. Used directly for a response whose body is not needed."""


class Many(Payload, Generic[T]):
    value: tuple[T, ...]


class Account(Payload):
    """A person is known by `id`: anyone can take another's display name."""

    id: str = ""
    descriptor: str = ""
    is_container: bool = False


class ProjectRef(Payload):
    id: str


class Numbered(Payload):
    id: int


class Commit(Payload):
    commit_id: str = ""


class Repo(Payload):
    id: str
    project: ProjectRef
    default_branch: str = ""


class ConnectionData(Payload):
    authenticated_user: Account


class ErrorBody(Payload):
    message: str = ""
