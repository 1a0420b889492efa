"""The time anywhere, and dates."""

import re
from datetime import date, datetime

from dateutil import parser
from dateutil.relativedelta import relativedelta
from places import HERE, find_zone, simplified  # type: ignore[import-not-found]

NAMED_DAYS = {
    "new year's eve": "Dec 31",
    "new year's day": "Jan 1",
    "new year": "Jan 1",
    "halloween": "Oct 31",
    "christmas eve": "Dec 24",
    "christmas day": "Dec 25",
    "christmas": "Dec 25",
}
NEARBY_DAYS = {"yesterday": -1, "today": 0, "now": 0, "tomorrow": 1}
COUNTS = ("a", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")


def current_time(place: str = "") -> str:
    now = datetime.now(find_zone(place))
    return f"It is {now:%H:%M} on {spelled(now)} {where(place)} ({offset(now)})."


def convert_time(time: str, from_place: str, to_place: str) -> str:
    now = datetime.now(find_zone(from_place))
    text = re.sub(r"\b(?:12 )?(?:noon|midday)", "12:00", time.strip().lower()).replace("midnight", "0:00")
    text = re.sub(r"^(\d\d?)\.(\d\d)\b(?!\.)", r"\1:\2", text)
    text = re.sub(r"^(\d\d?)(?: o'clock)?$", r"\1:00", text)
    try:
        default = now.replace(minute=0, second=0, tzinfo=None)
        start = now if text == "now" else parser.parse(text, default=default, ignoretz=True, fuzzy=True)
    except (ValueError, OverflowError):
        raise ValueError(f'"{time}" is not a time that I can read. Write it like 3pm or 15:30.') from None
    start = start.replace(tzinfo=now.tzinfo)
    end = start.astimezone(find_zone(to_place))
    nearby = {-1: ", the day before", 0: "", 1: ", the next day"}
    day = nearby.get((end.date() - start.date()).days, f", on {spelled(end)}")
    return f"{start:%H:%M} {where(from_place)} is {end:%H:%M} {where(to_place)}{day}."


def look_up_date(date: str) -> str:
    today = datetime.now().date()
    try:
        day = read_date(date.strip().lower(), today)
    except (parser.ParserError, OverflowError):
        raise ValueError(f'"{date}" is not a date that I can read. Write it like 14 March 2030.') from None
    days = (day - today).days
    distance = f"{abs(days)} day{'' if abs(days) == 1 else 's'}"
    if days < 0:
        return f"{spelled(day)} was {distance} ago."
    return f"{spelled(day)} is {f'{distance} from today' if days else 'today'}."


def read_date(text: str, today: date) -> date:
    if text in NEARBY_DAYS:
        return today + relativedelta(days=NEARBY_DAYS[text])
    if span := re.fullmatch(
        rf"(?:in )?(\d+|{'|'.join(COUNTS)}) (day|week|month|year)s?( ago| from now| from today)?", text
    ):
        count = int(span[1]) if span[1].isdigit() else max(1, COUNTS.index(span[1]))
        return today + relativedelta(**{f"{span[2]}s": -count if span[3] == " ago" else count})  # type: ignore[arg-type]
    numbers = re.fullmatch(r"(\d\d?)[./-](\d\d?)(?:[./-]\d+)?", text)
    if numbers and int(numbers[1]) != int(numbers[2]) and max(int(numbers[1]), int(numbers[2])) <= 12:
        raise ValueError(f"{text} could have the day or the month first. Write the month as a word.")
    backwards = text.startswith(("last ", "since "))
    text = re.sub(r"^(?:last|since|next|this|until) |\bthe\b", "", text.replace("’", "'"))
    for name, day_and_month in NAMED_DAYS.items():
        text = text.replace(name, day_and_month)
    if (weekday := parser.parserinfo().weekday(text)) is not None:
        return today + relativedelta(days=-7 if backwards else 1, weekday=weekday)
    # With no year given, the nearest such day to come.
    years = (today.year, today.year + (-1 if backwards else 1))
    first, second = (parser.parse(text, default=datetime(year, 1, 1), ignoretz=True).date() for year in years)
    return first if (first <= today if backwards else first >= today) else second


def spelled(day: date) -> str:
    return f"{day:%A}, {day.day} {day:%B} {day.year}"


def where(place: str) -> str:
    return "here" if simplified(place) in HERE else f"in {place.strip().removeprefix('in ')}"


def offset(moment: datetime) -> str:
    digits = f"{moment:%z}"
    return f"UTC{digits[:3]}:{digits[3:5]}"
