"""The time anywhere, and dates."""

from datetime import date, datetime

from pegboard.core.kit import dates

from .places import HERE, find_zone, simplified


def current_time(place: str = "") -> str:
    now = datetime.now(find_zone(place))
    return f"It is {now:%H:%M} on {spelled(now)} {where(place)} ({offset(now)})."


def convert_time(time: str, from_place: str, to_place: str) -> str:
    if not (start := dates.time_of(time, datetime.now(find_zone(from_place)))):
        raise ValueError(f'"{time}" is not a time that I can read. Write it like 3pm or 15:30.')
    end = start.astimezone(find_zone(to_place))
    nearby = {-1: ", the day before", 0: "", 1: ", the next day"}
    day = nearby.get((end.date() - start.date()).days, f", on {spelled(end)}")
    return f"{start:%H:%M} {where(from_place)} is {end:%H:%M} {where(to_place)}{day}."


def look_up_date(date: str) -> str:
    today = datetime.now().date()
    if not (day := dates.day_of(date, today)):
        if dates.is_ambiguous(date.strip()):
            raise ValueError(f"{date} could have the day or the month first. Write the month as a word.")
        raise ValueError(f'"{date}" is not a date that I can read. Write it like 14 March 2030.')
    days = (day - today).days
    distance = f"{abs(days)} day{'' if abs(days) == 1 else 's'}"
    if days < 0:
        return f"{spelled(day)} was {distance} ago."
    return f"{spelled(day)} is {f'{distance} from today' if days else 'today'}."


def spelled(day: date) -> str:
    return f"{day:%A}, {day.day} {day:%B} {day.year}"


def where(place: str) -> str:
    return "here" if simplified(place) in HERE else f"in {place.strip().removeprefix('in ')}"


def offset(moment: datetime) -> str:
    digits = f"{moment:%z}"
    return f"UTC{digits[:3]}:{digits[3:5]}"
