"""Tokens and money spent."""

from pydantic import NonNegativeFloat, NonNegativeInt

from vibegit.models import Frozen


class Usage(Frozen):
    """The four token counts do not overlap. `cost_usd` is None once any part has no known price."""

    input_tokens: NonNegativeInt = 0
    output_tokens: NonNegativeInt = 0
    cache_read_tokens: NonNegativeInt = 0
    cache_write_tokens: NonNegativeInt = 0
    cost_usd: NonNegativeFloat | None = 0.0

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens + self.cache_read_tokens + self.cache_write_tokens

    def __add__(self, other: "Usage") -> "Usage":
        cost = None if self.cost_usd is None or other.cost_usd is None else self.cost_usd + other.cost_usd
        return Usage(
            input_tokens=self.input_tokens + other.input_tokens,
            output_tokens=self.output_tokens + other.output_tokens,
            cache_read_tokens=self.cache_read_tokens + other.cache_read_tokens,
            cache_write_tokens=self.cache_write_tokens + other.cache_write_tokens,
            cost_usd=None if cost is None else round(cost, 8),
        )

    def __str__(self) -> str:
        if self.cost_usd is None and not self.tokens:
            return "tokens and cost unknown"  # a program that reports no usage
        if self.cost_usd and not self.tokens:
            return f"tokens unknown, ${self.cost_usd:.2f}"
        cost = "cost unknown" if self.cost_usd is None else f"${self.cost_usd:.2f}"
        return f"{self.tokens:,} tokens, {cost}"
