"""From the name of a place to its time zone."""

import functools
import re
import unicodedata
from datetime import datetime, timedelta, timezone, tzinfo
from importlib.resources import files
from zoneinfo import ZoneInfo, available_timezones

import tzlocal

HERE = ("", "here", "local", "my", "me", "now", "today", "current", "my location", "none", "null")

# Well-known names that the time zone database does not have.
OTHER_NAMES = {
    "America/New_York": "est, edt, et, eastern, nyc, new york city, washington dc, dc, boston, miami, "
    "atlanta, philadelphia, orlando, pittsburgh, baltimore, charlotte, florida, massachusetts, ohio",
    "America/Chicago": "cst, cdt, ct, central, houston, dallas, austin, san antonio, minneapolis, "
    "new orleans, nashville, st louis, kansas city, texas, illinois",
    "America/Denver": "mst, mdt, mt, mountain, salt lake city, albuquerque, colorado, utah",
    "America/Los_Angeles": "pst, pdt, pt, pacific, la, sf, san francisco, seattle, san diego, las vegas, "
    "portland, sacramento, california, oregon",
    "America/Phoenix": "arizona",
    "America/Toronto": "ottawa, quebec, quebec city",
    "America/Edmonton": "calgary",
    "America/Sao_Paulo": "rio, rio de janeiro, brasilia",
    "America/Guayaquil": "quito",
    "Europe/London": "uk, united kingdom, britain, great britain, england, scotland, wales, bst, "
    "manchester, birmingham, liverpool, edinburgh, glasgow, cardiff",
    "Europe/Berlin": "cet, cest, central european, munich, hamburg, frankfurt, cologne, stuttgart",
    "Europe/Paris": "lyon, marseille, nice",
    "Europe/Madrid": "spain, barcelona, valencia, seville",
    "Europe/Lisbon": "portugal, porto",
    "Europe/Rome": "milan, naples, venice, florence, turin",
    "Europe/Zurich": "geneva, bern, basel",
    "Europe/Amsterdam": "holland, rotterdam, hague",
    "Europe/Warsaw": "krakow",
    "Europe/Kyiv": "ukraine",
    "Europe/Istanbul": "ankara",
    "Europe/Moscow": "st petersburg, saint petersburg",
    "Africa/Johannesburg": "cape town, durban, pretoria",
    "Africa/Lagos": "abuja",
    "Africa/Casablanca": "rabat, marrakesh",
    "Asia/Dubai": "uae, abu dhabi",
    "Asia/Qatar": "doha",
    "Asia/Riyadh": "mecca, jeddah",
    "Asia/Karachi": "islamabad, lahore",
    "Asia/Kolkata": "ist, delhi, new delhi, mumbai, bangalore, bengaluru, chennai, hyderabad, pune",
    "Asia/Shanghai": "china, beijing, shenzhen, guangzhou, chengdu, wuhan",
    "Asia/Ho_Chi_Minh": "hanoi, ho chi minh city",
    "Asia/Makassar": "bali",
    "Asia/Seoul": "kst, korea, south korea, busan",
    "Asia/Tokyo": "jst, osaka, kyoto, yokohama",
    "Australia/Sydney": "aest, aedt",
    "Pacific/Auckland": "new zealand, wellington, christchurch",
}


def simplified(name: str) -> str:
    letters = re.sub("[\u0300-\u036f.?]", "", unicodedata.normalize("NFKD", name.lower()))
    words = letters.replace("_", " ").split()
    return " ".join(w for w in words if w not in ("in", "the", "time", "zone", "timezone", "standard"))


def rows(table: str) -> list[list[str]]:
    lines = files("tzdata.zoneinfo").joinpath(table).read_text(encoding="utf-8").splitlines()
    return [line.split("\t") for line in lines if not line.startswith("#")]


@functools.cache
def zones_by_name() -> dict[str, list[str]]:
    known = {
        simplified(name): [zone]
        for zone in sorted(available_timezones(), reverse=True)
        for name in (zone, zone.rpartition("/")[2])
    }
    zones = rows("zone.tab")
    for code, country in rows("iso3166.tab"):
        if in_country := [row[2] for row in zones if row[0] == code]:
            known[simplified(country)] = in_country
    known |= dict.fromkeys(["us", "usa", "america"], known["united states"])
    return known | {name: [zone] for zone, names in OTHER_NAMES.items() for name in names.split(", ")}


def find_zone(place: str) -> tzinfo:
    name = simplified(place)
    if name in HERE:
        return tzlocal.get_localzone()
    if offset := re.fullmatch(r"(?:utc|gmt) ?([-+]) ?(1[0-4]|0?\d)(?::?([0-5]\d))?", name):
        shift = timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
        return timezone(shift if offset[1] == "+" else -shift)
    city, _, region = (part.strip() for part in name.partition(","))
    in_city, in_region = zones_by_name().get(city, []), zones_by_name().get(region, [])
    # "Paris, Texas" is not in France.
    zones = [zone for zone in in_city if not in_region or zone in in_region] or in_region
    if not zones:
        raise ValueError(
            f'I do not know the time zone of "{place}". Name its country or a large city nearby.'
        )
    if len({datetime.now(ZoneInfo(zone)).utcoffset() for zone in zones}) > 1:
        raise ValueError(f"{place} has several time zones. Name a large city there.")
    return ZoneInfo(zones[0])
