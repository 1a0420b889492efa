"""A Markdown file as its exact lines, and the sections and blocks among them."""

import codecs
import functools
import hashlib
import re
from collections import Counter
from dataclasses import dataclass

from pegboard.core.text import one_line

SUFFIXES = (".md", ".markdown", ".mdown", ".mkd", ".txt")
MAX_BYTES = 500_000
WIDE = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}
FRONT_MATTER = re.compile(r"(?s)(---|\+\+\+)[ \t]*\n(?![ \t]*\n).*?\n(?:\1|\.\.\.)[ \t]*\n")
WHOLE_BLOCKS = ("paragraph", "list_item", "tr", "fence", "code_block", "html_block", "hr")

Splice = tuple[int, int, list[str]]  # these lines, with no line ends, take the place of that range


@dataclass(frozen=True)
class Section:
    name: str  # its title, with more where that is not unique
    title: str
    level: int
    start: int
    body: int  # the line after the heading
    own_end: int  # at the next heading
    end: int  # after its subsections


@dataclass(frozen=True)
class Block:
    kind: str
    start: int
    own_end: int  # before what a list item holds besides its first paragraph
    end: int
    depth: int


@dataclass(frozen=True)
class Document:
    lines: tuple[str, ...]  # each with its own line end
    bom: str = ""
    encoding: str = "utf-8"
    is_ended: bool = True  # whether the file's last line has a line end

    @classmethod
    def of(cls, content: bytes) -> "Document":
        encoding = WIDE.get(content[:2], "utf-8")
        whole = content.decode(encoding)
        text = whole.removeprefix("\ufeff")
        is_ended = text[-1:] in "\r\n"
        lines = re.findall(r"[^\r\n]*(?:\r\n?|\n)", text if is_ended else text + line_end(text))
        return cls(tuple(lines), whole[: len(whole) - len(text)], encoding, is_ended)

    @property
    def content(self) -> bytes:
        last = [line if self.is_ended else line.rstrip("\r\n") for line in self.lines[-1:]]
        return "".join([self.bom, *self.lines[:-1], *last]).encode(self.encoding)

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.content).hexdigest()

    def spliced(self, start: int, end: int, lines: list[str]) -> "Document":
        ending = line_end("".join(self.lines[max(start - 1, 0) : start + 1]))
        new = (*self.lines[:start], *(line + ending for line in lines), *self.lines[end:])
        return Document(new, self.bom, self.encoding, self.is_ended)

    def texts(self, start: int, end: int) -> list[str]:
        return [line.rstrip("\r\n") for line in self.lines[start:end]]

    def is_blank(self, at: int) -> bool:
        """What lies outside the file is blank too."""
        return not (0 <= at < len(self.lines) and self.lines[at].strip())

    def trimmed(self, start: int, end: int) -> int:
        while end > start and self.is_blank(end - 1):
            end -= 1
        return end

    @functools.cached_property
    def start(self) -> int:
        """The first line after the front matter."""
        found = FRONT_MATTER.match("\n".join([*self.texts(0, len(self.lines)), ""]))
        return found[0].count("\n") if found else 0

    @functools.cached_property
    def _spans(self) -> list[tuple[str, int, int, int, str, str]]:
        """The kind, lines, depth, tag and text of each block token."""
        from markdown_it import MarkdownIt

        parser = MarkdownIt().enable("table").disable("inline")
        tokens = parser.parse("\n".join([""] * self.start + self.texts(self.start, len(self.lines))))
        return [
            (each.type.removesuffix("_open"), each.map[0], each.map[1], each.level, each.tag, after.content)
            for each, after in zip(tokens, [*tokens[1:], *tokens[:1]], strict=True)
            if each.map
        ]

    @functools.cached_property
    def blocks(self) -> list[Block]:
        found: list[Block] = []
        for kind, start, end, depth, _, _ in self._spans:
            end = self.trimmed(start, end)
            if kind == "paragraph" and found and found[-1].start == start:  # a list item's own text
                found[-1] = Block("list_item", start, end, found[-1].end, found[-1].depth)
            elif kind in WHOLE_BLOCKS:
                found.append(Block(kind, start, end, end, depth))
        return found

    @functools.cached_property
    def sections(self) -> list[Section]:
        headings = [
            (one_line(text, 80) or "(untitled)", int(tag[1]), start, end)
            for kind, start, end, depth, tag, text in self._spans
            if kind == "heading" and not depth
        ]
        found: dict[str, Section] = {}
        parents: dict[int, str] = {}
        titles = Counter(title for title, *_ in headings)
        for at, (title, level, start, body) in enumerate(headings):
            parents = {above: name for above, name in parents.items() if above < level}
            name = " > ".join([*parents.values(), title][-2:]) if titles[title] > 1 else title
            name += f" (line {start + 1})" * (name in found)
            parents[level] = title
            later = range(at + 1, len(headings))
            own_end = headings[later[0]][2] if later else len(self.lines)
            end = next((headings[i][2] for i in later if headings[i][1] <= level), len(self.lines))
            found[name] = Section(name, title, level, start, body, own_end, end)
        return list(found.values())


def line_end(text: str) -> str:
    found = re.search(r"\r\n?|\n", text)
    return found[0] if found else "\n"
