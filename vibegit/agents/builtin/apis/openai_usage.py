"""Token counts as both of OpenAI's formats report them."""

from pydantic import AliasChoices, Field

from vibegit.models import Frozen
from vibegit.usage import Usage


class _Details(Frozen):
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None


class Counts(Frozen):
    prompt: int | None = Field(None, validation_alias=AliasChoices("prompt_tokens", "input_tokens"))
    output: int | None = Field(None, validation_alias=AliasChoices("completion_tokens", "output_tokens"))
    details: _Details | None = Field(
        None, validation_alias=AliasChoices("prompt_tokens_details", "input_tokens_details")
    )
    total_tokens: int | None = None
    cost: float | dict[str, object] | None = None
    """In US dollars, from OpenRouter. Other servers use the name for tables of their own."""
    is_byok: bool | None = None
    """With the user's own vendor key, OpenRouter's cost is only its fee."""

    def usage(self) -> Usage:
        details, prompt = self.details or _Details(), self.prompt or 0
        read, written = details.cached_tokens or 0, details.cache_write_tokens or 0
        return Usage(
            input_tokens=max(prompt - read - written, 0),
            # Some servers count thinking in the total alone.
            output_tokens=max(self.output or 0, (self.total_tokens or 0) - prompt),
            cache_read_tokens=read,
            cache_write_tokens=written,
            cost_usd=self.cost if isinstance(self.cost, float) and not self.is_byok else None,
        )
