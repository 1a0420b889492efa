"""A downloaded page as the text that a reader would see."""

import codecs
import re
from contextlib import suppress

from selectolax.lexbor import LexborHTMLParser

from .download import Download

_UNSEEN = "script, style, noscript, template, svg, iframe, select, button, dialog, nav, [hidden]"
_MARGINS = "body > header, body > footer, aside, [role=navigation]"
_BLOCKS = (
    "address, article, blockquote, br, caption, dd, div, dt, figcaption, footer, h1, h2, h3, h4, h5, h6,"
    " header, hr, li, ol, p, pre, section, summary, table, tr, ul"
)
# These stand for white space that must outlive the folding of the source's own.
_BREAK, _SPACE = "\ufdd0", "\ufdd1"


def readable(page: Download) -> tuple[str, str]:
    """The title and the text."""
    content = _decoded(page)
    if "html" in page.kind or (not page.kind and page.body.lstrip().startswith(b"<")):
        return _from_html(content)
    text = content if isinstance(content, str) else content.decode("utf-8-sig", "replace")
    if "\0" in text:
        raise ValueError(f"{page.url} is binary data, not text.")
    return "", text.replace("\r\n", "\n").strip()


def _decoded(page: Download) -> str | bytes:
    """Bytes where neither a UTF-16 mark nor the server names the encoding. A UTF-8 mark overrules it."""
    is_wide = page.body.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    if (charset := "utf-16" if is_wide else page.charset) and not page.body.startswith(codecs.BOM_UTF8):
        with suppress(LookupError):
            return page.body.decode(charset, "replace")
    return page.body


def _from_html(content: str | bytes) -> tuple[str, str]:
    tree = LexborHTMLParser(content, encoding=True)
    title = " ".join(node.text().split()) if (node := tree.css_first("head > title")) else ""
    for node in reversed(tree.css(f"{_UNSEEN}, {_MARGINS}")):  # children before their parents
        node.decompose()
    if not (main := tree.css_first("main, [role=main]") or tree.body):
        return title, ""
    for node in reversed(main.css("pre")):
        node.insert_before(_BREAK + node.text().replace("\n", _BREAK).replace(" ", _SPACE) + _BREAK)
        node.decompose()
    for node in main.css(_BLOCKS):
        node.insert_before(_BREAK + f"-{_SPACE}" * (node.tag == "li"))
        node.insert_after(_BREAK)
    for node in main.css("td + td, td + th, th + td, th + th"):
        node.insert_before(" | ")
    folded = re.sub(
        f"-{_SPACE}[ {_BREAK}]+", "- ", " ".join(main.text().split())
    )  # an item that opens a block
    lines = (line.strip().replace(_SPACE, " ").rstrip() for line in folded.split(_BREAK))
    return title, "\n".join(filter(None, lines))
