"""Reading a column's cells as numbers, dates or text. What is ambiguous stays text, with the reason."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import Decimal

from pegboard.core.kit import dates, one_line

from .names import is_identifier, is_time

Cell = str | int | float  # an empty cell is ""

MISSING = re.compile(r"(?i)n/?a|nan|null|none|[-–—?]|[-+]?inf(inity)?|#[A-Z/0]+[!?]?")
CURRENCY = r"[A-Z]{0,2}[$€£¥₹₩₽₺]|(?:USD|EUR|GBP|CHF|JPY|CAD|AUD|SEK|NOK|DKK|PLN|INR|CNY)"
AMOUNT = re.compile(
    rf"(?P<sign>[-+(]?) ?(?P<before>{CURRENCY})? ?(?P<inner>[-(]?)"
    r"(?P<digits>[.,]?[0-9](?:[0-9.,' ]*[0-9])?)(?P<power>[eE][-+][0-9]{1,2}|(?<=\.[0-9])[eE][0-9]{1,2})?"
    rf"(?P<after> ?(?:{CURRENCY}|%)| (?:[^\W\d]|[°/]){{1,4}})? ?(?P<end>[-)]?)"
)
DIGITS = {
    ".": re.compile(r"(0|[1-9]\d*|[1-9]\d{0,2}([,' ])(\d{2,3}\2)*\d{3})?(\.\d+)?"),
    ",": re.compile(r"(0|[1-9]\d*|[1-9]\d{0,2}([.' ])(\d{3}\2)*\d{3})?(,\d+)?"),
}
SETTING = "under [plugins.data] in settings.toml"


@dataclass
class Column:
    name: str
    kind: str  # number, date or text: what it is meant to be, even if a problem keeps it as text
    sql_type: str = "VARCHAR"
    problem: str = ""
    note: str = ""


@dataclass
class Spelling:
    """How a file writes numbers and dates, where that is known."""

    decimal: str | None = None
    day_first: bool | None = None


def amount(cell: Cell, decimal: str) -> tuple[Decimal, str] | None:
    """The number in a cell and its unit, given the decimal mark."""
    if not isinstance(cell, str):
        number = Decimal(cell if isinstance(cell, int) else f"{cell:.15g}")
        return (number, "") if number.is_finite() else None
    if len(cell) > 40:
        return None
    found = AMOUNT.fullmatch(unicodedata.normalize("NFKC", cell).replace("−", "-").replace("’", "'"))
    if not found or not DIGITS[decimal].fullmatch(found["digits"]):
        return None
    signs = found["sign"] + found["inner"] + found["end"]
    digits = re.sub(rf"[^0-9{decimal}]", "", found["digits"]).replace(",", ".")
    is_code = digits.isdigit() and len(digits) > (7 if signs == "+" else 18)
    if is_code or signs not in ("", "+", "-", "()"):
        return None
    minus = "-" if signs in ("-", "()") else ""
    return Decimal(minus + digits + (found["power"] or "")), (found["before"] or found["after"] or "").strip()


def decimal_mark(cells: Sequence[Cell]) -> str | None:
    """The mark that more cells can only be read with."""
    lead = 0
    for cell in dict.fromkeys(cells):
        if isinstance(cell, str) and ("." in cell or "," in cell):
            lead += bool(amount(cell, ".")) - bool(amount(cell, ","))
            if abs(lead) > 50:
                break
    return None if lead == 0 else "." if lead > 0 else ","


def is_day_first(cells: Sequence[Cell]) -> bool | None:
    orders = (dates.is_day_first(cell) for cell in dict.fromkeys(cells) if isinstance(cell, str))
    return next((order for order in orders if order is not None), None)


def moment(cell: Cell, day_first: bool | None) -> datetime | None:
    return dates.moment_of(cell, day_first) if isinstance(cell, str) else None


def counted_moment(number: Decimal) -> datetime | None:
    """A spreadsheet's day number, or Unix seconds or milliseconds, in recent decades."""
    if 25_569 <= number < 60_000:
        return datetime(1899, 12, 30) + timedelta(seconds=round(number * 86_400))
    for unit in (1, 1000):
        if 5e8 <= number / unit < 4e9:
            return datetime(1970, 1, 1) + timedelta(seconds=float(number / unit))
    return None


def typed(
    name: str, cells: Sequence[Cell], lines: Sequence[int], spelling: Spelling
) -> tuple[Column, list[str | None]]:
    """A column's type, and its values as text that SQL can cast to it."""
    distinct = [cell for cell in dict.fromkeys(cells) if cell != ""]
    missing = {cell for cell in distinct if isinstance(cell, str) and MISSING.fullmatch(cell)}
    present = [cell for cell in distinct if cell not in missing]
    reader = ColumnReader(name, cells, lines, present)
    try:
        read = reader.as_dates(spelling) or reader.as_numbers(spelling)
    except DoubtError as doubt:
        read, reader.column.problem = {}, str(doubt)
    if not read:
        reader.column.note = reader.near_repeat()
        return reader.column, [None if cell == "" else as_text(cell) for cell in cells]
    if missing:
        reader.column.note = f"{reader.place(min(missing))}: such cells count as empty."
    return reader.column, [read.get(cell) for cell in cells]


def as_text(cell: Cell) -> str:
    if not isinstance(cell, str):
        return f"{cell:.15g}" if isinstance(cell, float) else str(cell)
    cell = unicodedata.normalize("NFC", cell)
    return re.sub(r"""^="([^"]*)"$|^'(?=[-=+@])""", r"\1", cell) if cell[0] in "='" else cell


class DoubtError(Exception):
    """A column looks like numbers or dates, but cannot be read as such without a guess."""


@dataclass
class ColumnReader:
    name: str
    cells: Sequence[Cell]
    lines: Sequence[int]
    present: list[Cell]

    def __post_init__(self) -> None:
        self.column = Column(self.name, "text")

    def place(self, cell: Cell) -> str:
        return f'Row {self.lines[self.cells.index(cell)]} has "{one_line(str(cell), 30)}" in {self.name}'

    def near_repeat(self) -> str:
        """Case can matter, as in codes, so two spellings are reported and not merged."""
        seen: dict[str, str] = {}
        for cell in self.present[:1000]:
            text = as_text(cell)
            first = seen.setdefault(unicodedata.normalize("NFKC", text).casefold().rstrip("."), text)
            if first != text:
                return f'{self.place(cell)}, which counts apart from "{one_line(first, 30)}".'
        return ""

    def is_mostly(self, readable: Sequence[object]) -> bool:
        return 2 * sum(map(bool, readable)) > len(readable)

    def as_dates(self, spelling: Spelling) -> dict[Cell, str]:
        sample = self.present[:50]
        if not self.is_mostly([moment(cell, True) or moment(cell, False) for cell in sample]):
            return {}
        self.column.kind = "date"
        day_first = is_day_first(self.present)
        day_first = spelling.day_first if day_first is None else day_first
        read = {}
        for cell in self.present:
            when, is_dotted = moment(cell, day_first), "." in str(cell)[:3]  # dots put the day first
            if when and day_first is None and not is_dotted and dates.is_ambiguous(str(cell)):
                raise DoubtError(
                    f"{self.place(cell)}, which could be day first or month first. "
                    f'Set dates = "day-first" or "month-first" {SETTING}.'
                )
            if not when:
                raise DoubtError(
                    f"{self.place(cell)}, which is not a date like the others. Correct that cell."
                )
            read[cell] = when
        return self.stored_dates(read)

    def stored_dates(self, read: dict[Cell, datetime]) -> dict[Cell, str]:
        has_times = any(when.time() != datetime.min.time() for when in read.values())
        self.column.kind, self.column.sql_type = "date", "TIMESTAMP" if has_times else "DATE"
        return {cell: when.isoformat() for cell, when in read.items()}

    def as_numbers(self, spelling: Spelling) -> dict[Cell, str]:
        if not self.is_mostly([amount(cell, ".") or amount(cell, ",") for cell in self.present[:50]]):
            return {}
        if is_identifier(self.name) and not all(
            re.fullmatch(r"-?(0|[1-9][0-9]{0,17})(\.0)?", as_text(cell)) for cell in self.present
        ):
            return {}
        read = self.amounts(decimal_mark(self.present) or spelling.decimal)
        if read and is_time(self.name):
            moments = {cell: when for cell, number in read.items() if (when := counted_moment(number))}
            if len(moments) == len(read):
                return self.stored_dates(moments)
        if read:
            self.column.kind, self.column.sql_type = "number", number_type(list(read.values()))
        return {cell: f"{number:f}" for cell, number in read.items()}

    def amounts(self, decimal: str | None) -> dict[Cell, Decimal]:
        read = {cell: amount(cell, decimal or ".") for cell in self.present}
        units = Counter(found[1] for found in read.values() if found and found[1])
        unread = [cell for cell, found in read.items() if not found]
        is_code = any(re.fullmatch(r"0[0-9]+|\+?[0-9]{8,}", str(cell)) for cell in unread)
        if is_code or len(units) > 5:
            return {}
        self.column.kind = "number"
        if unread:
            raise DoubtError(
                f"{self.place(unread[0])}, which is not a number like the others. Correct that cell."
            )
        if len(units) > 1:
            raise DoubtError(f"{self.name} mixes {' and '.join(units)}. Put the unit in a column of its own.")
        for cell in [] if decimal else self.present:
            if amount(cell, ",") not in (None, read[cell]):
                raise DoubtError(
                    f"{self.place(cell)}, where the mark could be for decimals or thousands. "
                    f'Set decimal = "," or "." {SETTING}.'
                )
        return {cell: found[0] for cell, found in read.items() if found}


def number_type(numbers: list[Decimal]) -> str:
    """Decimals keep sums of money exact."""
    places = max(-int(number.normalize().as_tuple().exponent) for number in numbers)
    largest = max(map(abs, numbers))
    if places <= 0 and largest < 2**63:
        return "BIGINT"
    return f"DECIMAL(19, {places})" if 0 < places <= 4 and largest < 1e15 else "DOUBLE"
