"""A period in everyday words, as its first and last day."""

import re
from datetime import date, datetime, timedelta

from dateutil import parser
from dateutil.relativedelta import relativedelta

UNITS = {
    "day": relativedelta(days=1),
    "week": relativedelta(weeks=1),
    "month": relativedelta(months=1),
    "year": relativedelta(years=1),
}
COUNTS = ("a", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")


def read_period(text: str, today: date) -> tuple[date, date] | None:
    words = re.sub(r"^(?:(?:in|on|from|during|over|between|of|the) )+", "", " ".join(text.lower().split()))
    try:
        if words.startswith(("since ", "after ")):
            return _span(words[6:], today)[0], today
        ends = re.split(r" (?:to|until|and|-) ", words)
        return _span(ends[0], today)[0], _span(ends[-1], today)[1]
    except (ValueError, OverflowError):
        return None


def _span(words: str, today: date) -> tuple[date, date]:
    words = {"today": "this day", "yesterday": "last day"}.get(words, words)
    if named := re.fullmatch(r"(this|last) (day|week|month|year)", words):
        first = {
            "day": today,
            "week": today - timedelta(today.weekday()),
            "month": today.replace(day=1),
            "year": today.replace(month=1, day=1),
        }[named[2]]
        return (first, today) if named[1] == "this" else (first - UNITS[named[2]], first - timedelta(1))
    if recent := re.fullmatch(r"(?:last |past )?(?:(\w+) )?(day|week|month|year)s?(?: ago)?", words):
        count = COUNTS.index(recent[1]) + 1 if recent[1] in COUNTS else int(recent[1] or 1)
        return today - UNITS[recent[2]] * count, today
    if re.fullmatch(r"(?:last )?\d{1,3}", words):
        raise ValueError(words)
    # What the words leave open is filled from each end of a year, which gives both ends of "March".
    words = words.removeprefix("last ")
    if re.fullmatch(r"[a-z]+day", words):
        day = parser.parse(words, default=datetime(today.year, today.month, today.day) - timedelta(6)).date()
        return day, day
    for year in (today.year, today.year - 1):
        first, last = (parser.parse(words, default=datetime(year, *end)).date() for end in ((1, 1), (12, 31)))
        if first <= today:
            break
    return first, last
