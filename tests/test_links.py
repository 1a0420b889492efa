import re
from urllib.parse import urlsplit

import pytest
from markdown_it import MarkdownIt

from support.command import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


def tokens_of(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def anchors_of(page):
    """As GitHub makes them from the headings."""
    tokens = tokens_of(page)
    headings = [tokens[at + 1].content for at, token in enumerate(tokens) if token.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def broken_links(page):
    parts = [part for token in tokens_of(page) for part in token.children or ()]
    for link in filter(None, (part.attrGet("href") or part.attrGet("src") for part in parts)):
        address = urlsplit(link)
        if address.scheme:
            continue
        target = page.parent / (address.path or page.name)
        if not target.exists() or (address.fragment and address.fragment not in anchors_of(target)):
            yield link


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_of_a_page_lead_somewhere(page):
    assert list(broken_links(page)) == []


def test_a_missing_page_or_heading_is_found(tmp_path):
    (page := tmp_path / "page.md").write_text("# A team's `key`\n\n[a](#a-teams-key) [b](#b) [c](c.md)\n")
    assert list(broken_links(page)) == ["#b", "c.md"]
