"""The spec, and how it is written to and read from `spec.md`."""

from typing import Any, Self

from pydantic import Field, model_validator

from vibegit.flow.documents import markdown
from vibegit.flow.documents.answer import Answer, Text, Texts

_HEADINGS = {"requirement": "requirements", "acceptance": "acceptance", "out of": "out_of_scope"}


class Spec(Answer):
    summary: Text = ""
    requirements: Texts = ()
    acceptance: Texts = ()
    out_of_scope: Texts = ()
    findings: Texts = Field((), description="facts about the code that later agents need")

    @classmethod
    def reshape(cls, fields: dict[str, Any]) -> dict[str, Any]:
        return {"acceptance": fields.get("acceptance_criteria", ())} | fields

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if not any((self.summary, *self.requirements, *self.acceptance)):
            raise ValueError("the spec is empty: it needs summary, requirements and acceptance")
        return self

    def render(self) -> str:
        return (
            f"# Spec\n\n{markdown.escape(self.summary)}\n\n"
            + markdown.section("Requirements", markdown.bullets(self.requirements))
            + markdown.section("Acceptance criteria", markdown.numbered(self.acceptance))
            + markdown.section("Out of scope", markdown.bullets(self.out_of_scope))
        ).rstrip() + "\n"

    @classmethod
    def parse(cls, text: str) -> "Spec":
        """Sections that a person added stay in the summary."""
        lead, sections = markdown.split(text, 2)
        summary = [markdown.untitled(lead)]
        lists: dict[str, tuple[str, ...]] = {}
        for title, body in sections:
            matching = (field for start, field in _HEADINGS.items() if title.casefold().startswith(start))
            if name := next(matching, None):
                lists[name] = lists.get(name, ()) + markdown.items(body)
            else:
                summary.append(f"{title}: {markdown.unescape(body)}")
        return cls(summary="\n\n".join(summary), **lists)
