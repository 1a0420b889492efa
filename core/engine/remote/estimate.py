"""Counting tokens without the tokenizer."""

import math
import re

_PIECE = re.compile(r" ?[A-Za-z]{1,7}|\s+|[!-/:-@\[-`{-~]{1,2}|.", re.DOTALL)
_SCALES = (0.5, 4.0)


def pieces_in(text: str) -> int:
    """Short words, digits, pairs of marks and characters of other scripts: about a token each."""
    return len(_PIECE.findall(text))


class Estimator:
    def __init__(self) -> None:
        self._scale = 1.0

    def tokens(self, pieces: int) -> int:
        return math.ceil(pieces * self._scale)

    def learn(self, pieces: int, tokens: int) -> None:
        """From the server's count of a whole prompt."""
        if pieces and tokens:
            self._scale = min(max(tokens / pieces, _SCALES[0]), _SCALES[1])
