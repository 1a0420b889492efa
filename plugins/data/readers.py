"""Opening CSV, .xlsx and SQLite files. A peek reads only enough to name the tables and columns."""

import codecs
import csv
import io
import re
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .cells import Cell
from .grids import HEADER_ROWS, Grid, Row, table_in
from .names import quoted

if TYPE_CHECKING:
    import apsw

TEXT = (".csv", ".tsv")
WORKBOOK = (".xlsx", ".xlsm")
DATABASE = (".db", ".sqlite", ".sqlite3", ".db3")
MAX_TEXT_BYTES = 30_000_000
MAX_UNPACKED_BYTES = 150_000_000
MAX_CELLS = 3_000_000
PEEKED_TEXT_BYTES = 16_000
PEEKED_WORKBOOK_BYTES = 1_000_000
DATABASE_SECONDS = 20


def peek(path: Path) -> dict[str, list[str]]:
    """The columns of each table or sheet. A large workbook's are not known until it is read."""
    if path.suffix.lower() in DATABASE:
        with database(path, seconds=0.2) as connection:
            listed = "SELECT name FROM pragma_table_list WHERE type IN ('table', 'view') ORDER BY name"
            names = [name for (name,) in connection.execute(listed) if not name.startswith("sqlite_")]
            return {name: database_columns(connection, name) for name in names}
    if path.suffix.lower() in WORKBOOK:
        return peek_workbook(path)
    with path.open("rb") as file:
        start = file.read(PEEKED_TEXT_BYTES)
    try:
        return {"": read_text(start, whole=len(start) < PEEKED_TEXT_BYTES, limit=HEADER_ROWS).columns}
    except ValueError:  # it is listed all the same, so that opening it says what is wrong
        return {"": []}


def read(path: Path, part: str) -> Grid:
    if path.suffix.lower() in DATABASE:
        return read_database(path, part)
    if path.suffix.lower() in WORKBOOK:
        with workbook(path) as book:
            return read_sheet(book, part)
    if path.stat().st_size > MAX_TEXT_BYTES:
        raise ValueError(f"It is over the limit of {MAX_TEXT_BYTES // 10**6} MB. Split it.")
    return read_text(path.read_bytes())


def check_size(cells: int) -> None:
    if cells > MAX_CELLS:
        raise ValueError(f"It is over the limit of {MAX_CELLS:,} cells in a table. Export a part of it.")


def read_text(content: bytes, whole: bool = True, limit: int | None = None) -> Grid:
    is_wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = codecs.getincrementaldecoder("utf-16" if is_wide else "utf-8-sig")().decode(content, whole)
    except UnicodeDecodeError:
        text = content.decode("cp1252", errors="replace")
    if "\0" in text:
        raise ValueError("It holds NUL bytes, so it is not plain text. Save it as CSV UTF-8.")
    stated = re.match(r'(?i)"?sep=(.)"?(?=[\r\n])', text)
    text = text[stated.end() :] if stated else text
    separator = stated[1] if stated else max("\t;|,", key=lambda each: regularity(text[:20_000], each))
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    rows: list[Row] = []
    count = 0
    try:
        for line, cells in enumerate(islice(reader, limit), 1):
            rows.append((line, [cell.strip() for cell in cells]))
            check_size(count := count + len(cells))
    except csv.Error as error:
        raise ValueError(f"Row {len(rows) + 1} cannot be read: {error}. Is a quote left open?") from error
    if whole and rows and text.count('"') % 2 and re.search("[\r\n]", "".join(cells[-1:])):
        raise ValueError(f"Row {len(rows)} opens a quote that is never closed.")
    grid = table_in(rows)
    grid.separator = separator
    return grid


def regularity(text: str, separator: str) -> int:
    """How many of the first rows this separator splits into the same number of cells."""
    rows = islice(csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True), 50)
    return max(Counter(len(cells) for cells in rows if len(cells) > 1).values(), default=separator == ",")


@contextmanager
def workbook(path: Path) -> Iterator[Any]:
    from python_calamine import CalamineError, CalamineWorkbook

    unpacked_size(path)
    try:
        with CalamineWorkbook.from_path(path) as book:
            yield book
    except CalamineError as error:
        raise ValueError(f"It is not a readable workbook: {error}.") from error


def unpacked_size(path: Path) -> int:
    import zipfile

    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
    except zipfile.BadZipFile as error:
        raise ValueError("It is damaged, has a password, or is not an .xlsx workbook.") from error
    if size > MAX_UNPACKED_BYTES:
        raise ValueError(f"Unpacked, it is over the limit of {MAX_UNPACKED_BYTES // 10**6} MB. Split it.")
    return size


def peek_workbook(path: Path) -> dict[str, list[str]]:
    is_small = unpacked_size(path) <= PEEKED_WORKBOOK_BYTES
    with workbook(path) as book:
        if not is_small:
            return {name: [] for name in book.sheet_names}
        sheets = {name: read_sheet(book, name, HEADER_ROWS).columns for name in book.sheet_names}
    widest = max(map(len, sheets.values()), default=0)  # beside a table, a single column is a page of notes
    return {name: columns for name, columns in sheets.items() if len(columns) >= min(widest, 2)}


def read_sheet(book: Any, name: str, limit: int | None = None) -> Grid:
    sheet = book.get_sheet_by_name(name)
    check_size(sheet.height * sheet.width)
    first = sheet.start[0] + 1 if sheet.start else 1
    return table_in(
        [(line, [*map(cell_of, row)]) for line, row in enumerate(sheet.to_python(nrows=limit), first)]
    )


def cell_of(value: object) -> Cell:
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float):
        return value
    if isinstance(value, bytes):
        return f"({len(value)} bytes)"
    return "" if value is None else str(value).strip()


@contextmanager
def database(path: Path, seconds: float) -> Iterator["apsw.Connection"]:
    import apsw

    with path.open("rb") as file:
        is_at_rest = file.read(20)[18:] == b"\2\2" and not Path(f"{path}-wal").exists()
    # Even a read-only connection would leave -wal and -shm files beside a WAL database at rest.
    address = path.absolute().as_uri() + ("?immutable=1" if is_at_rest else "")
    deadline = time.monotonic() + seconds
    try:
        with closing(
            apsw.Connection(address, apsw.SQLITE_OPEN_READONLY | apsw.SQLITE_OPEN_URI)
        ) as connection:
            connection.set_busy_timeout(int(min(seconds, 2) * 1000))
            connection.set_progress_handler(lambda: time.monotonic() > deadline, 100_000)
            yield connection
    except apsw.InterruptError as error:
        raise ValueError(f"Reading it was stopped after {seconds} s.") from error
    except (apsw.Error, UnicodeDecodeError) as error:
        raise ValueError(f"SQLite cannot read it: {error}.") from error


def database_columns(connection: "apsw.Connection", table: str) -> list[str]:
    import apsw

    try:
        return [name for (name,) in connection.execute("SELECT name FROM pragma_table_xinfo(?)", (table,))]
    except apsw.SQLError:  # one broken view does not hide the other tables
        return []


def read_database(path: Path, table: str) -> Grid:
    with database(path, DATABASE_SECONDS) as connection:
        columns = database_columns(connection, table)
        counted = f"SELECT count(*) FROM (SELECT 1 FROM {quoted(table)} LIMIT {MAX_CELLS + 1})"
        check_size(connection.execute(counted).get * len(columns))
        rows = connection.execute(f"SELECT * FROM {quoted(table)}")
        return Grid(columns, [(line, [*map(cell_of, row)]) for line, row in enumerate(rows, 1)])


def foreign_keys(path: Path, table: str) -> dict[str, tuple[str, str | None]]:
    """For each column that alone refers to another table: that table, and its column if one is named."""
    if path.suffix.lower() not in DATABASE:
        return {}
    with database(path, DATABASE_SECONDS) as connection:
        keys = 'SELECT "from", "table", "to" FROM pragma_foreign_key_list(?) GROUP BY id HAVING count(*) = 1'
        return {column: (other, key) for column, other, key in connection.execute(keys, (table,))}
