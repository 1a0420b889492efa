"""What a text mentions, in the forms that a tool's argument might take."""

import re
import sys
from collections import Counter
from difflib import get_close_matches
from math import isclose

from pegboard.core.agent.stems import stem, stems_of, words_of
from pegboard.core.retrieval.words import keywords, spell_out

_NUMBER = re.compile(r"(\d{1,3}(?:,\d{3})+(?!\d)|\d*\.?\d+)(?:e([+-]?\d{1,2}))?\s?([a-z%]+)?")
_COUNTING = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen
sixteen seventeen eighteen nineteen twenty"""
_ORDERING = "zeroth first second third fourth fifth sixth seventh eighth ninth tenth"
_TENS = "thirty forty fifty sixty seventy eighty ninety hundred"
_SPELLED: dict[str, float] = {
    word: number for words in (_COUNTING, _ORDERING) for number, word in enumerate(words.split())
} | dict(zip(_TENS.split(), range(30, 110, 10), strict=True))
_SPELLED |= {"thousand": 1000, "dozen": 12, "half": 0.5, "couple": 2, "single": 1, "twice": 2}
# What a number may be multiplied by, going by the start of the word after it.
_SCALES = {
    r"%|percent": (0.01,),
    r"k$|thousand|km|kg|kilo": (1000,),
    r"m$|million": (1e6,),
    r"bn?$|billion": (1e9,),
    r"hundred": (100,),
    r"dozen": (12,),
    r"s$|sec": (1000,),
    r"min": (60, 60_000),
    r"h$|hr|hour": (60, 3600),
    r"day": (24, 86_400),
    r"week": (7,),
    r"month": (30,),
    r"year": (12, 365),
}
_MOMENT = re.compile(
    r"\b(?:to(?:day|night|morrow)|yesterday|now|noon|midnight|ago|weekend"
    r"|(?:next|last|this) (?:week|month|year)|in \w+ (?:min|hour|day|week)"
    r"|(?:mon|tues|wednes|thurs|fri|satur|sun)day|jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?"
    r"|may \d|of may|june?|july?|aug(?:ust)?|sep(?:t|tember)?|oct(?:ober)?|(?:nov|dec)(?:ember)?)s?\b"
    r"|\d(?:st|nd|rd|th| ?[ap]\.?m)\b|\d:\d\d|\d[-/.]\d+[-/.]\d|\d/\d"
)
_FUZZY_LETTERS = 5
_FUZZY_WORDS = 400  # in a longer text, something is always close
_CHARS = 20_000


class Evidence:
    def __init__(self, text: str) -> None:
        self.text = text = text[:_CHARS]
        self._lower = text.lower()
        self._plain = spell_out(text).lower().split()
        self._words = {*self._plain, *keywords(text)}
        self.stems = stems_of(text)
        self._initials = _initials(text)

    @property
    def names_a_moment(self) -> bool:
        return bool(_MOMENT.search(self._lower))

    @property
    def has_numbers(self) -> bool:
        return bool(self._numbers())

    def begins_a_word(self, text: str) -> bool:
        return any(word.startswith(text.lower()) for word in self._words)

    def quotes(self, text: str) -> bool:
        return bool(re.search(rf"(?<!\w){re.escape(text.lower().strip())}(?!\w)", self._lower))

    def has_word(self, word: str) -> bool:
        """Also in another inflection, misspelt, or as the initials of a name."""
        if (
            word in self._words
            or stem(word) in self.stems
            or (len(word) > 1 and word.upper() in self._initials)
        ):
            return True
        if word.isdecimal():
            return len(word) < 16 and self.count_of(int(word)) > 0
        fuzzy = len(word) > _FUZZY_LETTERS and len(self._words) < _FUZZY_WORDS
        return fuzzy and bool(get_close_matches(word, self._words, 1, 0.85))

    def may_abbreviate(self, word: str) -> bool:
        """As `km` does `kilometres`, whichever of the two the text has."""
        return any(_abbreviates(word, own) or _abbreviates(own, word) for own in keywords(self.text[:2000]))

    def share_of(self, text: str) -> float:
        """How much of `text` comes from here, from 0 to 1."""
        if not (words := words_of(text[:_CHARS])[:100]):
            return float(bool(text.strip()) and text.strip() in self.text)
        initials = _initials(text[:100])
        if self.quotes(text) or any(name in initials for name in re.findall(r"\b[A-Z]{2,5}\b", self.text)):
            return 1.0
        return sum(map(self.has_word, words)) / len(words)

    def count_of(self, number: float) -> int:
        """How often the number stands here, whatever its sign, in digits or words, or in a smaller unit."""
        size = min(abs(number), sys.float_info.max)  # JSON's integers have no limit
        return sum(count for own, count in self._numbers().items() if isclose(own, size))

    def _numbers(self) -> Counter[float]:
        found: Counter[float] = Counter()
        spelled = re.sub(r"[a-z]+", lambda word: str(_SPELLED.get(word[0], word[0])), self._lower)
        for digits, exponent, unit in _NUMBER.findall(spelled):
            number = float(f"{digits.replace(',', '')}e{exponent or 0}")
            scales = (scale for start, each in _SCALES.items() if re.match(start, unit) for scale in each)
            found.update({number, *(number * scale for scale in scales)})
        return found


def _initials(text: str) -> str:
    return "".join(word[0] if word[0].isupper() else " " for word in spell_out(text).split())


def _abbreviates(short: str, word: str) -> bool:
    letters = iter(word)
    return len(short) <= 4 < len(word) and short[0] == word[0] and all(letter in letters for letter in short)
