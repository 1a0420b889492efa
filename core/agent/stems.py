"""Comparing words roughly, so that `customer` meets `customers_2024`."""

from pegboard.core.retrieval.words import STOP_WORDS, keywords, spell_out

_LETTERS = 5
_CHARS = 20_000


def words_of(text: str) -> list[str]:
    """The content words, or all of them where there is no other kind."""
    return keywords(text) or spell_out(text).lower().split()


def stem(word: str) -> str:
    return word.removesuffix("s")[:_LETTERS] if word.isalpha() and len(word) > 3 else word


def stems_of(text: str) -> set[str]:
    words = {*spell_out(text[:_CHARS]).lower().split(), *keywords(text[:_CHARS])}
    return {stem(word) for word in words if word not in STOP_WORDS}
