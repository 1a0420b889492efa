"""Reading dates: English phrases such as "last month", and the ways in which files write them.

What is not wholly understood gives None.
"""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from typing import NamedTuple

from dateutil.relativedelta import relativedelta

MONTH_PATTERN = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"

_LENGTHS = {
    "day": relativedelta(days=1),
    "week": relativedelta(weeks=1),
    "month": relativedelta(months=1),
    "quarter": relativedelta(months=3),
    "year": relativedelta(years=1),
}
_ONE_DAY = timedelta(1)
_NUMBERS = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
_COUNTS = {"a": 1} | {word: count for count, word in enumerate(_NUMBERS, 1)}
_STEPS = {"previous": -1, "last": -1, "this": 0, "next": 1}
_NEARBY = {"yesterday": -1, "today": 0, "now": 0, "tomorrow": 1}
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_HOLIDAYS = {
    "new year's eve": "dec 31",
    "new year's day": "jan 1",
    "new year": "jan 1",
    "halloween": "oct 31",
    "christmas eve": "dec 24",
    "christmas day": "dec 25",
    "christmas": "dec 25",
}
_YEARS_TO_A_LEAP_DAY = 8

_UNIT = f"(?P<unit>{'|'.join(_LENGTHS)})"
_COUNT = rf"(?P<count>\d+|{'|'.join(_COUNTS)})"
_YEAR = r"(?:19|20)\d\d"
_MONTHS = "january|february|march|april|may|june|july|august|september|october|november|december"
_PHRASES = (  # to look for in a text, the least doubtful first
    rf"\b(?:(?:last|past) (?!a ){_COUNT}|past) {_UNIT}s?\b",
    rf"\b(?:(?:this|last|previous) {_UNIT}|yesterday|today)\b",
    rf"\bq[1-4]\b(?: (?:of )?{_YEAR})?",
    rf"\b(?!(?<!in )may(?! \d{{4}}))(?:{_MONTHS})\b(?: {_YEAR})?",
    rf"(?:^|\b(?:in|for|of|during) |(?<=\bsince )){_YEAR}\b",
)

_CLOCK = r"(?:[ T,]+\d{1,2}:\d\d.{0,20})?"
_ORDINAL = r"\d{1,2}(?:st|nd|rd|th|\.)?"
_DAY_AND_MONTH = re.compile(r"(\d\d?)[-/.](\d\d?)(?!\d)")
_YEAR_LAST = re.compile(rf"(\d{{1,2}})([-/.])(\d{{1,2}})\2(?:\d{{4}}|(?<!\.\d\.)\d\d){_CLOCK}")
_YEAR_FIRST = re.compile(rf"\d{{4}}([-/.])\d{{1,2}}\1\d{{1,2}}{_CLOCK}")
_MONTH_NAMED = re.compile(
    rf"(?i)(?:[a-z]+,? )?(?:{_ORDINAL}[- ]{MONTH_PATTERN}|{MONTH_PATTERN} {_ORDINAL})"
    rf",?[- ](?:\d\d){{1,2}}{_CLOCK}"
)


class Period(NamedTuple):
    """Both days are part of it."""

    since: date
    until: date


def period_in(text: str, today: date) -> Period | None:
    """The period that a longer text, such as a request, mentions."""
    text = text[:2000].lower()
    if days := sorted(re.findall(r"\b\d{4}-\d\d-\d\d\b", text)):
        phrase = f"{days[0]} to {days[-1]}"
    else:
        phrase = next((found[0] for each in _PHRASES if (found := re.search(each, text))), "")
    period = period_of(phrase, today)
    return Period(period.since, today) if period and re.search(r"\bsince\b", text) else period


def period_of(phrase: str, today: date) -> Period | None:
    """The days that a whole phrase stands for. "March" is the latest March."""
    words = re.sub(r"^(?:(?:in|on|for|from|during|over|between|of) )+", "", _plain(phrase))
    with suppress(ValueError, OverflowError):
        if start := re.fullmatch(r"(?:since|after) (.+)", words):
            return Period(_span(start[1], today).since, today)
        ends = re.split(r" (?:to|until|and|-) ", words)
        if len(ends) <= 2:
            return Period(_span(ends[0], today).since, _span(ends[-1], today).until)
    return None


def day_of(phrase: str, today: date) -> date | None:
    """The day that a whole phrase stands for. "Friday" is the next one, unless "last" or "since" leads."""
    words = _plain(phrase)
    with suppress(ValueError, OverflowError):
        if words in _NEARBY:
            return today + timedelta(_NEARBY[words])
        if found := re.fullmatch(rf"(?:in )?{_COUNT} {_UNIT}s?( ago| from now| from today)?", words):
            return today + _length(found) * (-1 if found[3] == " ago" else 1)
        ahead = not words.startswith(("last ", "since "))
        return _named(re.sub(r"^(?:since|next|this|until) ", "", words), today, ahead=ahead).since
    return None


def time_of(phrase: str, now: datetime) -> datetime | None:
    """A time such as "8pm" or "noon tomorrow", in the zone of `now`, and on its day unless one is named."""
    words = _plain(phrase).removeprefix("at ")
    if words == "now":
        return now
    if nearby := re.search(r"\b(yesterday|today|tomorrow)\b(?: at\b)?", words):
        now, words = now + timedelta(_NEARBY[nearby[1]]), words.replace(nearby[0], "", 1).strip()
    words = re.sub(r"\b(?:12 )?(?:noon|midday)", "12:00", words).replace("midnight", "0:00")
    words = re.sub(r"^(\d\d?)\.(\d\d)\b(?!\.)", r"\1:\2", words)
    words = re.sub(r"^(\d\d?)(?: o'clock)?$", r"\1:00", words)
    with suppress(ValueError, OverflowError):
        return _parsed(words, now.replace(minute=0, second=0, tzinfo=None)).replace(tzinfo=now.tzinfo)
    return None


def moment_of(written: str, day_first: bool | None) -> datetime | None:
    """A full date as a file writes it, perhaps with a time. One with an offset is moved to UTC."""
    year_last = _YEAR_LAST.fullmatch(written)
    if not (year_last or _YEAR_FIRST.fullmatch(written) or _MONTH_NAMED.fullmatch(written)):
        return None
    try:
        when = datetime.fromisoformat(written)
    except ValueError:
        from dateutil import parser

        if year_last and day_first is None:
            day_first = year_last[2] == "."
        if year_last and int(year_last[3 if day_first else 1]) > 12:
            return None
        try:
            when = parser.parse(written, dayfirst=bool(year_last and day_first))
        except (ValueError, OverflowError):
            return None
    return when.astimezone(UTC).replace(tzinfo=None) if when.tzinfo else when


def is_day_first(written: str) -> bool | None:
    """Which comes first in a date such as 25/12/2024, where a number above 12 shows it."""
    found = _YEAR_LAST.fullmatch(written)
    return int(found[1]) > 12 if found and max(int(found[1]), int(found[3])) > 12 else None


def is_ambiguous(written: str) -> bool:
    """Whether it starts like 01/02, which is one day with the day first and another with the month first."""
    found = _DAY_AND_MONTH.match(written)
    return bool(found and int(found[1]) != int(found[2]) and max(map(int, found.groups())) <= 12)


def _plain(phrase: str) -> str:
    return " ".join(word for word in phrase.lower().replace("’", "'").split() if word != "the")


def _length(found: re.Match[str]) -> relativedelta:
    count = found["count"] or "a"
    return _LENGTHS[found["unit"]] * (_COUNTS.get(count) or int(count))


def _span(words: str, today: date) -> Period:
    if words in _NEARBY:
        return _whole("day", today + timedelta(_NEARBY[words]))
    if found := re.fullmatch(rf"({'|'.join(_STEPS)}) {_UNIT}", words):
        return _whole(found["unit"], today + _LENGTHS[found["unit"]] * _STEPS[found[1]])
    if found := re.fullmatch(rf"{_COUNT} {_UNIT}s? ago", words):
        return _whole(found["unit"], today - _length(found))
    if found := re.fullmatch(rf"(?:last |past )?(?:{_COUNT} )?{_UNIT}s?", words):
        return Period(today - _length(found) + _ONE_DAY, today)
    if found := re.fullmatch(rf"q([1-4])(?: (?:of )?({_YEAR}))?", words):
        month = 3 * int(found[1]) - 2
        return _whole("quarter", date(int(found[2] or today.year - (month > today.month)), month, 1))
    return _named(words, today, ahead=False)


def _named(words: str, today: date, *, ahead: bool) -> Period:
    """A weekday, date, month or year. What it leaves open is filled from the nearest that fits."""
    name = words.removeprefix("last ")
    if weekdays := [n for n, each in enumerate(_WEEKDAYS) if name in (each, each[:3])]:
        start = today + timedelta(1 if ahead else -6 if name == words else -7)
        return _whole("day", start + timedelta((weekdays[0] - start.weekday()) % 7))
    for holiday, day in _HOLIDAYS.items():
        name = name.replace(holiday, day)
    # What the words give is the same whichever end of a leap year fills the rest.
    first, last = (_parsed(name, end).date() for end in (datetime(2000, 1, 1), datetime(2004, 12, 31)))
    has_year, has_month, has_day = first.year == last.year, first.month == last.month, first.day == last.day
    if not (has_month or re.fullmatch(r"\d{4}", name)) or is_ambiguous(name):
        raise ValueError(words)
    unit = "year" if not has_month else "day" if has_day else "month"
    if has_year:
        return _whole(unit, first)
    for years in range(_YEARS_TO_A_LEAP_DAY + 1):
        with suppress(ValueError):
            start = first.replace(year=today.year + (years if ahead else -years))
            if start >= today if ahead else start <= today:
                return _whole(unit, start)
    raise ValueError(words)


def _parsed(words: str, default: datetime) -> datetime:
    from dateutil import parser  # slow to import

    return parser.parse(words, default=default, ignoretz=True)


def _whole(unit: str, day: date) -> Period:
    """The calendar's week, month or the like that holds `day`."""
    start = {
        "day": day,
        "week": day - timedelta(day.weekday()),
        "month": day.replace(day=1),
        "quarter": day.replace(month=day.month - (day.month - 1) % 3, day=1),
        "year": day.replace(month=1, day=1),
    }[unit]
    return Period(start, start + _LENGTHS[unit] - _ONE_DAY)
