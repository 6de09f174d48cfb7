"""Spends the tokens and the cost that an ACP agent reports, and marks the cost unknown where it reports none."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from acp import schema

from vibegit.agents.call import Call
from vibegit.usage import Usage

_KINDS = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens")


@dataclass
class _Reports:
    """What the agent has said about one prompt."""

    has_tokens: bool = False
    has_cost: bool = False
    goes_by_price: bool = False
    largest_context: int = 0


class Spending:
    def __init__(self, call: Call, earlier: Usage, on_totals: Callable[[Usage], None]) -> None:
        """An agent gives totals for its session. `earlier` has those that are spent, and `on_totals` gets new ones."""
        self._call = call
        self._totals = earlier
        self._on_totals = on_totals
        self._counted = earlier
        """The sum of single requests' tokens, which an agent may send as well as totals, or in their place."""
        self._reports = _Reports()
        self._earlier = earlier
        self._starts_anew: bool | None = None
        """Whether the agent's total leaves out `earlier`. Its first total shows that, by being the smaller."""

    def request(self, counts: schema.Usage) -> None:
        self._counted += _as_usage(counts)
        self._tokens_reach(self._counted)

    def update(self, update: schema.UsageUpdate) -> None:
        self._reports.largest_context = max(self._reports.largest_context, update.used)
        cost = update.cost
        # Zero is what agents state for a model whose price they do not know.
        if cost and cost.currency.upper() == "USD" and 0 < cost.amount < math.inf:
            self._cost_reaches(cost.amount)
        if update.cumulative_usage:
            self._total_is(_as_usage(update.cumulative_usage))

    def settle(self, counts: schema.Usage, *, used_tools: bool) -> None:
        """Takes the tokens in the answer to a prompt, unless they may be those of its last request alone."""
        usage = _as_usage(counts)
        is_whole = not used_tools or 0 < self._reports.largest_context < usage.tokens - usage.output_tokens
        if is_whole and not self._reports.has_tokens:
            self._tokens_reach(self._totals + usage)

    def end_prompt(self, *, has_worked: bool, has_finished: bool) -> None:
        reports, self._reports = self._reports, _Reports()
        if not (has_worked or reports.has_tokens or reports.largest_context):
            return
        if not reports.has_cost and not reports.goes_by_price:
            self._call.spend(Usage(cost_usd=None))
        if has_finished and not reports.has_tokens:
            self._call.shell.warn_once(self._no_tokens(has_cost=reports.has_cost))

    def _cost_reaches(self, total: float) -> None:
        before = self._totals.cost_usd or 0
        if total == before:
            return
        self._keep(self._totals.but(cost_usd=total))
        self._reports.has_cost = True
        if not self._reports.goes_by_price:
            # A total that falls has been counted from zero again.
            self._call.spend(Usage(cost_usd=round(total - before, 8) if total > before else total))

    def _total_is(self, total: Usage) -> None:
        if self._starts_anew is None:
            self._starts_anew = total.tokens < self._earlier.tokens
        self._tokens_reach(self._earlier + total if self._starts_anew else total)

    def _tokens_reach(self, total: Usage) -> None:
        more = Usage(**{kind: max(getattr(total, kind) - getattr(self._totals, kind), 0) for kind in _KINDS})
        if not more.tokens:
            return
        self._keep(self._totals + more)
        reports = self._reports
        reports.has_tokens = True
        reports.goes_by_price |= self._call.priced and not reports.has_cost
        self._call.spend(more.but(cost_usd=None) if reports.goes_by_price else more)

    def _keep(self, totals: Usage) -> None:
        self._totals = totals
        self._on_totals(totals)

    def _no_tokens(self, *, has_cost: bool) -> str:
        model = self._call.model
        if has_cost:
            return (
                f"{model} reports its cost but not all of its tokens, so a limit on tokens does not hold for it. "
                "Limit it with --max-cost or --max-duration."
            )
        return (
            f"{model} reports neither its cost nor all of its tokens, so it is limited by time: "
            f"{model.provider.timeout_secs:g} seconds for a call, and --max-duration for the run."
        )


def _as_usage(counts: schema.Usage | schema.CumulativeUsage) -> Usage:
    """Agents differ on whether the input includes cached tokens, and the output thoughts. The total has all."""
    output, thoughts = counts.output_tokens or 0, counts.thought_tokens or 0
    read, written = counts.cached_read_tokens or 0, counts.cached_write_tokens or 0
    if (counts.input_tokens or 0) + read + written + output + thoughts == counts.total_tokens:
        output += thoughts
    return Usage(
        input_tokens=max(counts.total_tokens - output - read - written, 0),
        output_tokens=output,
        cache_read_tokens=read,
        cache_write_tokens=written,
    )
