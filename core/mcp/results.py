"""A server's result, as text for the model."""

import base64
import json
from pathlib import Path

import mcp_types as types

from pegboard.core.executors.binaries import save_binary
from pegboard.core.executors.executor import parsed
from pegboard.core.executors.templates import CUT, MAX_OUTPUT
from pegboard.core.text import well_formed
from pegboard.core.tools import Outcome
from pegboard.core.variables import Variables


def outcome_of(result: types.CallToolResult, name: str, saved_in: Path, variables: Variables) -> Outcome:
    """Where a result has both, links and later calls take its structure, and the model reads its text."""

    def fitted(text: str) -> str:
        text = variables.hide(well_formed(text))
        return text if len(text) <= MAX_OUTPUT else text[:MAX_OUTPUT] + CUT

    text = "\n".join(_text_of(block, name, saved_in) for block in result.content).strip()
    structure = result.structured_content
    if structure is None or result.is_error or _only_repeats(structure, text):
        return Outcome(not result.is_error, fitted(text))
    content = json.dumps(structure, ensure_ascii=False)
    if len(content) > MAX_OUTPUT or any(block.type in ("image", "audio") for block in result.content):
        return Outcome(True, fitted(text or content))  # the structure holds the same bytes again
    return Outcome(True, fitted(content), summary="" if parsed(text) == structure else fitted(text))


def _only_repeats(structure: object, text: str) -> bool:
    """Servers wrap a plain text in an object of one key."""
    values = list(structure.values()) if isinstance(structure, dict) else []
    return len(values) == 1 and isinstance(values[0], str) and values[0].strip() == text


def _text_of(block: types.ContentBlock, name: str, saved_in: Path) -> str:
    def saved(media_type: str | None, encoded: str) -> str:
        try:
            return save_binary(saved_in, name, media_type or "", base64.b64decode(encoded))
        except ValueError:
            return "[A file whose Base64 is damaged.]"

    match block:
        case types.TextContent():
            return block.text
        case types.ImageContent() | types.AudioContent():
            return saved(block.mime_type, block.data)
        case types.EmbeddedResource(resource=types.BlobResourceContents() as resource):
            return saved(resource.mime_type, resource.blob)
        case types.EmbeddedResource(resource=types.TextResourceContents() as text):
            return text.text
        case types.ResourceLink():
            return f"{block.name}: {block.uri}"
    return ""
