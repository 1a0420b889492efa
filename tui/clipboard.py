"""Copying text, and saying honestly whether it worked."""

import asyncio
import os

from markdown_it import MarkdownIt
from textual.app import App


def code_blocks(markdown: str) -> list[str]:
    tokens = MarkdownIt().parse(markdown)
    return [token.content.removesuffix("\n") for token in tokens if token.type in ("fence", "code_block")]


async def copy(app: App[None], text: str, what: str) -> str:
    """Returns what to tell the user. A terminal never says whether it took the text."""
    import pyperclip

    app.copy_to_clipboard(text)
    try:
        if "SSH_CONNECTION" not in os.environ:  # else it would be the wrong machine's clipboard
            await asyncio.to_thread(pyperclip.copy, text)
            return f"Copied {what}."
    except (pyperclip.PyperclipException, OSError):
        pass
    return f"Asked the terminal to copy {what}. Not all terminals do: /export saves the chat to a file."
