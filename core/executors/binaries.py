"""Results that are no text: they are saved, and the model reads only their name."""

import hashlib
import mimetypes
import re
from pathlib import Path

from pegboard.core.files import write_atomically
from pegboard.core.text import one_line

MAX_BINARY = 32 << 20


def save_binary(folder: Path, tool_name: str, media_type: str, content: bytes) -> str:
    """Returns what stands for it in the result."""
    if len(content) > MAX_BINARY:
        return f"[A file of more than {MAX_BINARY >> 20} MB was not saved.]"
    kind = media_type.partition(";")[0].strip().lower() or "application/octet-stream"
    stem = re.sub(r"[^A-Za-z0-9_-]+", "_", tool_name).strip("-_")[:40] or "result"
    name = f"{stem}-{hashlib.sha256(content).hexdigest()[:8]}{mimetypes.guess_extension(kind) or '.bin'}"
    write_atomically(folder / name, content)
    return f"[Saved {len(content):,} bytes of {one_line(kind, 60)} as {folder / name}]"
