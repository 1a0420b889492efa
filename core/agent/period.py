"""The days that a phrase such as "last month" stands for."""

import calendar
import re
from contextlib import suppress
from datetime import date
from typing import NamedTuple

from dateutil.relativedelta import relativedelta

_LENGTHS = {
    "day": relativedelta(days=1),
    "week": relativedelta(weeks=1),
    "month": relativedelta(months=1),
    "quarter": relativedelta(months=3),
    "year": relativedelta(years=1),
}
_DAY = _LENGTHS["day"]
_UNIT = f"({'|'.join(_LENGTHS)})"
_MONTHS = [name.lower() for name in calendar.month_name[1:]]
_YEAR = r"((?:19|20)\d\d)"


class Period(NamedTuple):
    """Both days are part of it."""

    since: date
    until: date


def period_in(text: str, today: date) -> Period | None:
    text = text[:2000].lower().replace("yesterday", "last day").replace("today", "this day")
    with suppress(ValueError, OverflowError):  # no such day
        if period := _dated(text, today):
            return Period(period.since, today) if re.search(r"\bsince\b", text) else period
    return None


def _dated(text: str, today: date) -> Period | None:
    if days := sorted(map(date.fromisoformat, re.findall(r"\b\d{4}-\d\d-\d\d\b", text))):
        return Period(days[0], days[-1])
    if found := re.search(rf"\b(?:(?:last|past) (\d{{1,4}})|past) {_UNIT}s?\b", text):
        return Period(today - _LENGTHS[found[2]] * int(found[1] or 1) + _DAY, today)
    if found := re.search(rf"\b(this|last|previous) {_UNIT}\b", text):
        return _whole(found[2], today if found[1] == "this" else today - _LENGTHS[found[2]])
    if found := re.search(rf"\bq([1-4])\b(?: (?:of )?{_YEAR})?", text):
        return _whole("quarter", _latest(3 * int(found[1]) - 2, found[2], today))
    if found := re.search(rf"\b(?!(?<!in )may(?! \d{{4}}))({'|'.join(_MONTHS)})\b(?: {_YEAR})?", text):
        return _whole("month", _latest(_MONTHS.index(found[1]) + 1, found[2], today))
    if found := re.search(rf"(?:^|\b(?:in|for|of|during|since) ){_YEAR}\b", text):
        return _whole("year", date(int(found[1]), 1, 1))
    return None


def _latest(month: int, year: str | None, today: date) -> date:
    return date(int(year) if year else today.year - (month > today.month), month, 1)


def _whole(unit: str, day: date) -> Period:
    """The calendar's week, month or the like that holds `day`."""
    start = {
        "day": day,
        "week": day - _DAY * day.weekday(),
        "month": day.replace(day=1),
        "quarter": day.replace(month=day.month - (day.month - 1) % 3, day=1),
        "year": day.replace(month=1, day=1),
    }[unit]
    return Period(start, start + _LENGTHS[unit] - _DAY)
