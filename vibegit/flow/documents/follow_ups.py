"""What the responder and the reflector hand in."""

from typing import Annotated, Any, Literal, Self

from pydantic import model_validator

from vibegit.flow.documents.answer import Answer, Text, Texts, synonyms

REFLECTION = "reflection.json"

_KINDS = {
    "question": "query",
    "change_request": "change request changes changes_requested",
    "withdrawal": "withdraw withdrawn retraction",
    "nit": "nitpick praise remark comment none other",
}


class Response(Answer):
    kind: Annotated[Literal["question", "change_request", "withdrawal", "nit"], synonyms(_KINDS)]
    agree: bool | None = None
    reply: Text = ""
    change: Text = ""
    """What is to be done, for an agent that has not read the thread."""

    @classmethod
    def reshape(cls, fields: dict[str, Any]) -> dict[str, Any]:
        return {"kind": fields.get("classification"), "reply": fields.get("answer", "")} | fields

    @model_validator(mode="after")
    def _says_enough(self) -> Self:
        if self.kind == "change_request" and self.agree is None:
            raise ValueError("a change_request needs agree: true or false")
        if self.kind in ("question", "change_request") and not self.reply:
            raise ValueError(f"a {self.kind} needs a reply")
        return self

    @property
    def agreed(self) -> bool:
        return self.kind == "change_request" and bool(self.agree)


class Reflection(Answer):
    summary: Text
    lessons: Texts = ()
