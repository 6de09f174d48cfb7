"""Turns what a server's tool returned into text and images for the model."""

import base64
import json

from mcp.types import (
    AudioContent,
    CallToolResult,
    ContentBlock,
    ImageContent,
    ResourceLink,
    TextContent,
    TextResourceContents,
)

from vibegit.agents.builtin.tools.base import ToolContext
from vibegit.agents.builtin.tools.paths import ToolError
from vibegit.agents.call import as_image


def as_text(result: CallToolResult, context: ToolContext) -> str:
    parts = [_part(block, context) for block in result.content]
    # A server that has structured content usually repeats it as text.
    has_text = any(isinstance(block, TextContent) for block in result.content)
    if result.structured_content is not None and not has_text:
        parts.append(json.dumps(result.structured_content, ensure_ascii=False, indent=1))
    return "\n".join(parts).replace("\0", "\\0").strip() or "[no output]"


def _part(block: ContentBlock, context: ToolContext) -> str:
    if isinstance(block, TextContent):
        return block.text
    if isinstance(block, ResourceLink):
        return f"[A link to {block.name}: {block.uri}] {block.description or ''}"
    if isinstance(block, (ImageContent, AudioContent)):
        return _binary(block.data, block.mime_type, context)
    resource = block.resource
    if isinstance(resource, TextResourceContents):
        return f"[{resource.uri}]\n{resource.text}"
    return f"[{resource.uri}]\n{_binary(resource.blob, resource.mime_type, context)}"


def _binary(encoded: str, media_type: str | None, context: ToolContext) -> str:
    """By its bytes: an API refuses an image that is not what its type says."""
    try:
        data = base64.b64decode(encoded)
    except ValueError:
        return "[Data that is not valid base64 was left out.]"
    if image := as_image(data):
        try:
            return f"[{context.show_image(f'attachment {len(context.images) + 1}', image)}]"
        except ToolError as error:
            return f"[{error}]"
    if (media_type or "").startswith("text/"):
        return data.decode(errors="replace")
    return f"[{len(data):,} bytes of {media_type or 'binary data'} were left out.]"
