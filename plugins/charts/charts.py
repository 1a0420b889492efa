"""Bar and line charts as plain text, with the exact numbers."""

import math
import re
from dataclasses import dataclass
from decimal import Decimal
from itertools import pairwise
from typing import Any

from rich.cells import cell_len, set_cell_size

from pegboard.core.kit import one_line, printable

WIDTH = 72
MAX_BARS = 26
MAX_LABEL = 24
LINE_HEIGHT = 10
LISTED_LINES = 12
LARGEST = 1e300  # scaling a larger number would overflow
EIGHTHS = " ▏▎▍▌▋▊▉"
BRAILLE_DOTS = ((0x01, 0x02, 0x04, 0x40), (0x08, 0x10, 0x20, 0x80))
PERIOD = re.compile(r"\d{4}(-[QW]?\d\d?(-\d\d.*)?)?")


@dataclass
class Point:
    label: str
    value: float | None
    text: str


def chart(rows: Any = None, kind: str = "") -> dict[str, str]:
    title, points = series(rows)
    is_time = sum(not PERIOD.fullmatch(point.label) for point in points) <= 1
    kind = kind or ("line" if is_time and len(points) > MAX_BARS else "bar")
    if kind not in ("bar", "line"):
        raise ValueError("The kind of chart is bar or line.")
    known = [point for point in points if point.value is not None]
    low, high = (extreme(known, key=lambda point: point.value or 0) for extreme in (min, max))
    is_part = isinstance(rows, dict) and rows.get("complete") is False
    lines = [fitted(title[0].upper() + title[1:], WIDTH), "", *(bars if kind == "bar" else line)(points)]
    lines += [f"Only the first {len(points):,} rows were used."] * is_part
    scope = f"of the first {len(points):,} rows, " * is_part
    return {
        "kind": kind,
        "display": "\n".join(each.rstrip() for each in lines),
        "summary": f"The user now sees a {kind} chart of {title}: {scope}the highest is {high.label} "
        f"({high.text}) and the lowest is {low.label} ({low.text}).",
    }


def series(result: Any) -> tuple[str, list[Point]]:
    """Takes `{columns, rows}` or just the rows, as lists or objects: the label first and the number last."""
    whole = result if isinstance(result, dict) else {"rows": result}
    rows, columns = whole.get("rows"), whole.get("columns")
    if isinstance(rows, list) and rows and all(isinstance(row, dict) for row in rows):
        columns = list(rows[0])
        rows = [[row.get(name) for name in columns] for row in rows]
    if not isinstance(rows, list) or not all(isinstance(row, list) and len(row) > 1 for row in rows):
        raise ValueError("A chart needs rows of a label and a number. Group the rows first.")
    values = [number(row[-1]) for row in rows]
    if all(value is None for value in values):
        raise ValueError("The last column holds no numbers, so there is nothing to draw.")
    labels = ["(empty)" if row[0] is None else clean(row[0], 60) for row in rows]
    title = whole.get("title") or (f"{columns[-1]} by {columns[0]}" if columns else "")
    return clean(title, 150) or "the rows", list(map(Point, labels, values, spelled(values)))


def number(value: Any) -> float | None:
    return value if type(value) in (int, float) and abs(value) < LARGEST else None


def spelled(values: list[float | None]) -> list[str]:
    """Every digit, with the points lined up where that takes no more than four places."""
    exact = [None if value is None else Decimal(str(value)) for value in values]
    places = max(-int(each.normalize().as_tuple().exponent) for each in exact if each is not None)
    style = f",.{max(places, 0)}f" if places <= 4 else ",f"
    texts = ["no value" if each is None else format(each, style) for each in exact]
    return [
        text if len(text) <= 26 else str(float(value or 0)) for text, value in zip(texts, values, strict=True)
    ]


def clean(text: Any, limit: int) -> str:
    return one_line(printable(str(text)), limit)


def fitted(text: str, width: int) -> str:
    return set_cell_size(text, width - 1) + "…" if cell_len(text) > width else set_cell_size(text, width)


def bars(points: list[Point]) -> list[str]:
    shown = points[:MAX_BARS]
    label_width = min(MAX_LABEL, max(cell_len(point.label) for point in shown))
    text_width = max(len(point.text) for point in shown)
    room = WIDTH - label_width - text_width - 4
    values = [point.value or 0 for point in shown]
    low, high = min(0, *values), max(0, *values)
    scale = (room - 2 * (low < 0)) / max(high - low, 1 / LARGEST)
    left = math.ceil(-low * scale)
    lines = []
    for point, value in zip(shown, values, strict=True):
        eighths, halves = max(1, round(value * scale * 8)), max(1, round(-value * scale * 2))
        rising = "█" * (eighths // 8) + EIGHTHS[eighths % 8].strip() if value > 0 else ""
        falling = "▐" * (halves % 2) + "█" * (halves // 2) if value < 0 else ""
        lines.append(
            f"{fitted(point.label, label_width)}  {point.text:>{text_width}} {falling:>{left}}│{rising}"
        )
    return lines + [f"… and {len(points) - len(shown):,} more rows"] * (len(points) > len(shown))


def line(points: list[Point]) -> list[str]:
    known = [point for point in points if point.value is not None]
    low, high = (extreme(known, key=lambda point: point.value or 0) for extreme in (min, max))
    margin = max(len(low.text), len(high.text))
    width = WIDTH - margin - 2
    bottom, span = low.value or 0, (high.value or 0) - (low.value or 0)
    dots = [
        None
        if point.value is None
        else (
            round(index * (2 * width - 1) / max(len(points) - 1, 1)),
            round((1 - (point.value - bottom) / span) * (4 * LINE_HEIGHT - 1)) if span else 0,
        )
        for index, point in enumerate(points)
    ]
    ticks = {LINE_HEIGHT - 1: low.text if span else "", 0: high.text}
    lines = [
        f"{ticks.get(row, ''):>{margin}} {'┤' if ticks.get(row) else '│'}{text}"
        for row, text in enumerate(traced(dots, width))
    ]
    first, last = (fitted(point.label, width // 2 - 1).rstrip() for point in (points[0], points[-1]))
    gap = " " * (width - cell_len(first) - cell_len(last))
    axis = [f"{'':{margin}} └{'─' * width}", f"{'':{margin}}  {first}{gap}{last}"]
    return [*lines, *axis, "", *listed(points, low, high)]


def traced(dots: list[tuple[int, int] | None], width: int) -> list[str]:
    """Join the dots in Braille cells, which are two dots wide and four high. A missing value leaves a gap."""
    cells = [[0] * width for _ in range(LINE_HEIGHT)]
    for start, end in pairwise([*dots, None]):
        if start:
            across, down = (end[0] - start[0], end[1] - start[1]) if end else (0, 0)
            steps = max(abs(across), abs(down), 1)
            for step in range(steps + 1):
                x, y = round(start[0] + across * step / steps), round(start[1] + down * step / steps)
                cells[y // 4][x // 2] |= BRAILLE_DOTS[x % 2][y % 4]
    return ["".join(chr(0x2800 + cell) if cell else " " for cell in row) for row in cells]


def listed(points: list[Point], low: Point, high: Point) -> list[str]:
    """Every value in columns or, if there are too many, the four that frame the line."""
    label_width = min(MAX_LABEL, max(cell_len(point.label) for point in points))
    text_width = max(len(point.text) for point in points)

    def entry(point: Point) -> str:
        return f"{fitted(point.label, label_width)}  {point.text:>{text_width}}"

    height = math.ceil(len(points) / ((WIDTH + 4) // (label_width + text_width + 6)))
    if height <= LISTED_LINES:
        return ["    ".join(map(entry, points[row::height])) for row in range(height)]
    framing = {"First": points[0], "Last": points[-1], "Highest": high, "Lowest": low}
    return [f"{name:9}{entry(point)}" for name, point in framing.items()]
