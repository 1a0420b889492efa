"""Finding the table in a sheet: below its title, without its empty rows, totals and footnotes."""

import re
from collections import Counter
from dataclasses import dataclass, field
from decimal import Decimal

from .cells import Cell, amount, as_text, moment
from .names import slug, unique

Row = tuple[int, list[Cell]]  # with its number in the file

TOTAL = re.compile(r"(?i)\b(?:(?:grand |sub-?)?totals?|sum|summe|gesamt(?:summe)?|totaal|totale|somme)\b:?")
HEADER_ROWS = 30


@dataclass
class Grid:
    columns: list[str]
    rows: list[Row]
    notes: list[str] = field(default_factory=list)
    separator: str = ""


def filled(cells: list[Cell]) -> int:
    return len(cells) - cells.count("")


def is_value(cell: Cell) -> bool:
    return bool(amount(cell, ".") or amount(cell, ",") or moment(cell, True) or moment(cell, False))


def table_in(sheet: list[Row]) -> Grid:
    rows = [row for row in sheet if filled(row[1])]
    if not rows:
        return Grid([], [])
    start = header_index(rows[:HEADER_ROWS])
    line, header = rows[start]
    if is_headless(header):
        header, body, notes = (
            [""] * len(header),
            rows[start:],
            [f"Row {line} holds values, not column names."],
        )
    else:
        body, notes = [row for row in rows[start + 1 :] if row[1] != header], []
    for line, cells in body:
        if filled(cells[len(header) :]):
            raise ValueError(
                f"Row {line} has {len(cells)} cells, but the header has {len(header)}. "
                "Put quotes around values that hold the separator."
            )
        cells.extend([""] * (len(header) - len(cells)))
    kept = without_totals(without_remarks(body, filled(header)))
    if len(kept) < len(body):
        left_out = sorted({line for line, _ in body} - {line for line, _ in kept})
        listed = ", ".join(map(str, left_out[:5])) + (" and more" if len(left_out) > 5 else "")
        notes.append(f"Left out as totals, units or remarks: row {listed}.")
    used = [at for at, name in enumerate(header) if name != "" or any(cells[at] != "" for _, cells in kept)]
    names = unique([slug(as_text(header[at])) if header[at] != "" else "" for at in used])
    return Grid(names, [(line, [cells[at] for at in used]) for line, cells in kept], notes)


def header_index(rows: list[Row]) -> int:
    """The first row about as wide as the table. Titles and export details fill a cell or two."""
    counts = Counter(filled(cells) for _, cells in rows)
    usual = [filled(cells) for _, cells in rows if counts[filled(cells)] > 1 or not any(map(is_value, cells))]
    width = max(usual) if usual and max(usual) > 1 else max(counts)
    for index, (_, cells) in enumerate(rows):
        count = filled(cells)
        lacks_corner = cells[0] == "" and count == width - 1 and any(row[0] != "" for _, row in rows[index:])
        if (count >= width or count > max(width / 2, 2) or lacks_corner) and not is_comment(cells):
            return index
    return 0


def is_comment(cells: list[Cell]) -> bool:
    return str(cells[0]).startswith("# ") and ":" in str(cells[0])


def is_headless(header: list[Cell]) -> bool:
    """Years and dates can name columns, but not the first; other numbers do so only by counting up."""
    numbers = [found[0] for cell in header if (found := amount(cell, ".") or amount(cell, ","))]
    is_series = len(numbers) > 1 and abs(numbers[1] - numbers[0]) == 1
    return is_value(header[0]) or not (is_series or all(number in range(1900, 2100) for number in numbers))


def without_remarks(body: list[Row], width: int) -> list[Row]:
    """Drop a row of units under the header, and lone cells of text set apart below the table."""
    if len(body) > 2 and not any(map(is_value, body[0][1])):
        units = [at for at, cell in enumerate(body[0][1]) if cell not in ("", "-")]
        if all(amount(body[1][1][at], ".") or amount(body[1][1][at], ",") for at in units):
            body = body[1:]
    end = len(body)
    while width > 1 and end and filled(body[end - 1][1]) == 1 and not any(map(is_value, body[end - 1][1])):
        end -= 1
    for at in range(max(end, 1), len(body)):
        if body[at][0] > body[at - 1][0] + 1 or is_comment(body[at][1]):
            return body[:at]
    return body


def without_totals(body: list[Row]) -> list[Row]:
    """A name with "total" in it may be a product's, so the row must also add up, unless it is the last."""
    kept: list[Row] = []
    section = 0
    for row in body:
        cells, is_last = row[1], row is body[-1]
        label = next((cell for cell in cells[:3] if isinstance(cell, str) and TOTAL.search(cell)), "")
        if (label or (is_last and cells[0] == "" and len(kept) > 1)) and all(
            cell in ("", "-", label) or amount(cell, ".") or amount(cell, ",") for cell in cells
        ):
            is_near = len(kept) - section < 1000
            if (
                (is_last and TOTAL.fullmatch(label))
                or (is_near and adds_up(cells, kept[section:]))
                or (is_last and adds_up(cells, kept))
            ):
                section = len(kept)
                continue
        kept.append(row)
    return kept


def adds_up(total: list[Cell], rows: list[Row]) -> bool:
    def column_adds_up(at: int, decimal: str) -> bool:
        stated = amount(total[at], decimal)
        parts = (found[0] for _, cells in rows if (found := amount(cells[at], decimal)))
        return stated is not None and abs(sum(parts) - stated[0]) < Decimal("0.011")

    numbers = [at for at, cell in enumerate(total) if is_value(cell)]
    matching = sum(column_adds_up(at, ".") or column_adds_up(at, ",") for at in numbers)
    return bool(rows) and 2 * matching > len(numbers)
