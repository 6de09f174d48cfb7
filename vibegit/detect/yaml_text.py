"""YAML as plain lists, dicts and strings.

It is built from the parser's events, because PyYAML's loaders reject GitLab's tags, read the key `on` as true,
and overflow the C stack on deep nesting.
"""

import yaml

_MAX_DEPTH = 50


def load(text: str) -> object:
    """The last document. Raises ValueError if it is broken."""
    anchors: dict[str | None, object] = {}
    documents: list[object] = []
    stack: list[tuple[str | None, list[object]]] = [(None, documents)]
    try:
        for event in yaml.parse(text, getattr(yaml, "CBaseLoader", yaml.BaseLoader)):
            if isinstance(event, yaml.CollectionStartEvent):
                stack.append((event.anchor, []))
                if len(stack) > _MAX_DEPTH:
                    raise ValueError("nested too deeply")
            elif isinstance(event, yaml.CollectionEndEvent):
                anchor, items = stack.pop()
                anchors[anchor] = _mapping(items) if isinstance(event, yaml.MappingEndEvent) else items
                stack[-1][1].append(anchors[anchor])
            elif isinstance(event, yaml.ScalarEvent):
                anchors[event.anchor] = event.value
                stack[-1][1].append(event.value)
            elif isinstance(event, yaml.AliasEvent):
                stack[-1][1].append(anchors.get(event.anchor))
    except yaml.YAMLError as error:
        raise ValueError(str(error)) from error
    return documents[-1] if documents else None


def _mapping(items: list[object]) -> dict[str, object]:
    found = {key: value for key, value in zip(items[::2], items[1::2], strict=True) if isinstance(key, str)}
    merged = found.pop("<<", [])
    for other in merged if isinstance(merged, list) else [merged]:
        if isinstance(other, dict):
            found = other | found
    return found
