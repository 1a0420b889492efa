"""Keeping a vocabulary's tags out of all text but our own markup."""

import re
from collections.abc import Sequence
from itertools import groupby

GUARD = "\x02"  # merges with nothing


class Tags:
    def __init__(self, ids: dict[str, int], guard: list[int]) -> None:
        """`guard` is the tokens of GUARD, if the tokenizer puts a space before a text, like SentencePiece."""
        self.ids = ids
        self._guard = guard
        longest_first = sorted(ids, key=len, reverse=True)
        self._tag = re.compile(f"({'|'.join(map(re.escape, longest_first)) or '(?!)'})")

    def split(self, pieces: Sequence[tuple[str, bool]]) -> list[int | tuple[str, int]]:
        """The tags of markup, and between them texts to tokenise, each with how many tokens to drop first."""
        parts: list[str | int] = []
        for text, is_markup in pieces:
            split = self._tag.split(text) if is_markup else [text]
            parts += [self.ids[part] if at % 2 else part for at, part in enumerate(split) if part]
        runs: list[int | tuple[str, int]] = []
        for is_text, run in groupby(parts, key=lambda part: isinstance(part, str)):
            items = list(run)
            runs += self._plain("".join(map(str, items)), bool(runs)) if is_text else map(int, items)
        return runs

    def _plain(self, text: str, after_tag: bool) -> list[tuple[str, int]]:
        # llama.cpp finds user-defined tokens even in plain text, so cut through each one.
        cuts = [found.start() + 1 for found in self._tag.finditer(text)]
        spans = zip([0, *cuts], [*cuts, len(text)], strict=True)
        # The tokenizer's own space belongs only after a tag. Elsewhere a guard takes it.
        return [
            (GUARD + text[start:end], len(self._guard))
            if self._guard and (start or not after_tag)
            else (text[start:end], 0)
            for start, end in spans
        ]
