"""What a model's tokens cost."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial

from vibegit.agents.call import Model
from vibegit.agents.installed.registry import installed_program
from vibegit.config import Price, ProviderKind
from vibegit.usage import Usage

Pricer = Callable[[Usage], float | None]

# From vibe's provider names to the catalogue's.
_VENDORS = {"anthropic": "anthropic", "openai": "openai", "gemini": "google", "openrouter": "openrouter"}
# As dear as the vendors' flagship models, so that a cost cap errs on the safe side.
_HIGH_PRICE = Price(input=10, output=50)


def price_of(model: Model, prices: Mapping[str, Price]) -> Pricer | None:
    """A function from one request's tokens to US dollars, or None when the price is unknown.

    Give it single requests, not sums: some vendors charge more for each token of a long prompt.
    """
    if (price := prices.get(str(model))) is not None:
        return partial(
            _if_counted if model.provider.kind is ProviderKind.ACP else _at_configured_price, price
        )
    if model.provider_name == "ollama":
        return lambda _usage: 0.0
    if model.provider.kind in (ProviderKind.COMMAND, ProviderKind.ACP) or not model.name:
        return None
    for pricer in _candidates(model):
        with suppress(LookupError):
            pricer(Usage())
            return pricer
    return None


def reports_cost(model: Model) -> bool:
    """Whether the provider states what a request cost, so that no price is needed. An ACP agent may."""
    if model.provider.kind is ProviderKind.ACP:
        return True
    program = installed_program(model.provider.kind)
    return model.provider_name == "openrouter" or bool(program and program.reports_cost)


def with_estimated_cost(usage: Usage, model: Model) -> Usage:
    """For a request that broke off before the provider stated its cost. Unknown, it would void a cost cap."""
    if usage.cost_usd is None and reports_cost(model):
        return usage.but(cost_usd=_at_configured_price(_HIGH_PRICE, usage))
    return usage


def _if_counted(price: Price, usage: Usage) -> float | None:
    """Tokens that were not reported have an unknown cost, unless they are free."""
    return _at_configured_price(price, usage) if usage.tokens or not (price.input or price.output) else None


def _at_configured_price(price: Price, usage: Usage) -> float:
    cache_read = price.input if price.cache_read is None else price.cache_read
    cache_write = price.input if price.cache_write is None else price.cache_write
    return (
        usage.input_tokens * price.input
        + usage.output_tokens * price.output
        + usage.cache_read_tokens * cache_read
        + usage.cache_write_tokens * cache_write
    ) / 1_000_000


def _candidates(model: Model) -> Iterator[Pricer]:
    """Never by the model's name alone: a reseller or a local server has prices of its own."""
    provider = model.provider
    if program := installed_program(provider.kind):
        vendor, name = program.vendor, model.name
        if vendor is None:
            vendor, _, name = name.partition("/")
        yield partial(_at_list_price, name, vendor, None)
    else:
        yield partial(_at_list_price, model.name, None, provider.base_url)
        if model.provider_name in _VENDORS:
            yield partial(_at_list_price, model.name, _VENDORS[model.provider_name], None)


def _at_list_price(name: str, vendor: str | None, url: str | None, usage: Usage) -> float:
    import genai_prices  # Slow to load. It reads its bundled data unless it is told to update.

    counts = genai_prices.Usage(
        input_tokens=usage.tokens - usage.output_tokens,  # here the cached tokens are part of the input
        cache_read_tokens=usage.cache_read_tokens,
        cache_write_tokens=usage.cache_write_tokens,
        output_tokens=usage.output_tokens,
    )
    if vendor is not None:
        return float(genai_prices.calc_price(counts, name, provider_id=vendor).total_price)
    return float(genai_prices.calc_price(counts, name, provider_api_url=url).total_price)
