"""Draws a flow, as text and as Mermaid."""

from collections.abc import Iterator

from vibegit.flow.definition import ENDS, Conditional, Flow, Step
from vibegit.flow.outcomes import GO_ON, StepKind


def as_text(flow: Flow) -> str:
    width = max(len(step.name) for step in flow.steps)
    lines = []
    for step in flow.steps:
        lines.append(f"{_mark(step)} {step.name:{width}}  {_about(step)}")
        rail = " " if step is flow.steps[-1] else "│"
        lines += [f"{rail} {'':{width}}    {label} → {target}" for label, target in _routes(flow, step)]
    return "\n".join(lines) + "\n"


def as_mermaid(flow: Flow) -> str:
    """Names get a prefix, since some, such as `end`, are Mermaid's own words."""
    nodes = {name: f"s{number}" for number, name in enumerate(flow.names)}
    nodes |= {end: f"e_{end}" for end in ENDS}
    edges = [(step.name, label, target) for step in flow.steps for label, target in _edges(flow, step)]
    lines = ["flowchart TD"]
    for step in flow.steps:
        opening, closing = "{}" if step.kind is StepKind.GATE else "[]"
        lines.append(f'{nodes[step.name]}{opening}"{step.name}<br/>{_about(step)}"{closing}')
    lines += [f"{nodes[end]}([{end}])" for end in ENDS if any(target == end for _, _, target in edges)]
    for source, label, target in edges:
        arrow = f'-. "{label}" .->' if label else "-->"
        lines.append(f"{nodes[source]} {arrow} {nodes[target]}")
    return "\n    ".join(lines) + "\n"


def _mark(step: Step) -> str:
    if step.kind is StepKind.GATE:
        return "◇"
    return "○" if step.detour else "●"


def _edges(flow: Flow, step: Step) -> Iterator[tuple[str, str]]:
    if GO_ON.isdisjoint(step.on):
        yield "", flow.after(step)
    yield from _routes(flow, step)


def _routes(flow: Flow, step: Step) -> Iterator[tuple[str, str]]:
    for outcome, route in step.on.items():
        bound = [f"up to {flow.loops[route.loop]}"] if route.loop else []
        terms = ", ".join((*bound, *_conditions(route)))
        yield f"{outcome} ({terms})" if terms else outcome, flow.target(step, route.to)
        if terms:
            yield f"{outcome} (else{', flagged' if route.flag else ''})", flow.target(step, route.otherwise)


def _about(step: Step) -> str:
    if step.kind is StepKind.GATE:
        condition = f" (if approvals has {step.approval})" if step.approval else ""
        what = f"a person approves the {step.shows}{condition}"
    else:
        what = " + ".join(step.roles) or step.role or step.kind
    notes = {"optional": step.optional, f"{step.repeat} times": step.repeat > 1}
    return ", ".join((what, *(note for note, applies in notes.items() if applies), *_conditions(step)))


def _conditions(part: Conditional) -> list[str]:
    lists = {"when": part.when, "unless": part.unless}
    return [f"{word} {' or '.join(traits)}" for word, traits in lists.items() if traits]
