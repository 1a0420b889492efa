"""Tables loaded into an in-memory DuckDB that can reach no file, and read-only queries over them."""

import functools
import json
import math
import re
import threading
from collections.abc import Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from typing import TYPE_CHECKING, Any

from pegboard.core import kit

from . import readers, sources
from .cells import SETTING, Cell, Column, Spelling, decimal_mark, is_day_first, typed
from .names import is_identifier, quoted

if TYPE_CHECKING:
    import duckdb

QUERY_SECONDS = 10
MAX_LOADED_CELLS = 10_000_000
MAX_SQL = 10_000
TABLE_FUNCTIONS = {"range", "generate_series", "unnest"}
SEALED: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
    "temp_directory": "",
    "enable_external_access": False,
    "memory_limit": "1GB",
    "threads": 1,  # also keeps the order of rows the same from page to page
}


@dataclass
class Table:
    source: sources.Source
    version: object
    columns: list[Column]
    count: int
    notes: list[str]
    answers: dict[str, list[list[Any]]] = field(default_factory=dict)


@dataclass
class Answer:
    columns: list[str]
    kinds: list[str]
    rows: list[list[Any]]
    notes: list[str]


loaded: dict[str, Table] = {}


@functools.cache
def connection() -> "duckdb.DuckDBPyConnection":
    import duckdb

    return duckdb.connect(config=SEALED).execute("SET lock_configuration = true")


@functools.cache
def reserved_words() -> set[str]:
    listed = "SELECT keyword_name FROM duckdb_keywords() WHERE keyword_category != 'unreserved'"
    return {word for (word,) in connection().execute(listed).fetchall()}


def identifier(name: str) -> str:
    """Quoted only where it must be, since people read these queries."""
    is_plain = re.fullmatch(r"[A-Za-z_][A-Za-z_0-9]*", name) and name.lower() not in reserved_words()
    return name if is_plain else quoted(name)


def load(source: sources.Source, name: str = "") -> Table:
    """The table under its own name or `name`, read again only if its file or the settings changed."""
    name, options = name or source.name, kit.options("data")
    version = (source.path, source.part, sources.stamp(source.path), options)
    if name.lower() in loaded and loaded[name.lower()].version == version:
        return loaded[name.lower()]
    try:
        grid = readers.read(source.path, source.part)
    except (ValueError, OSError) as error:
        raise ValueError(f"Cannot read {source.place}. {error}") from error
    if not grid.columns:
        raise ValueError(f"{source.place} is empty.")
    lines = [line for line, _ in grid.rows]
    cells = {column: [row[at] for _, row in grid.rows] for at, column in enumerate(grid.columns)}
    spelling = spelling_of(cells, grid.separator, options)
    read = [typed(column, values, lines, spelling) for column, values in cells.items()]
    selected = ", ".join(
        f"""unnest(from_json(?, '["VARCHAR"]'))::{column.sql_type} AS {quoted(column.name)}"""
        for column, _ in read
    )
    connection().execute(
        f"CREATE OR REPLACE TABLE {quoted(name)} AS SELECT {selected}",
        [json.dumps(values) for _, values in read],
    )
    loaded[name.lower()] = Table(source, version, [column for column, _ in read], len(lines), grid.notes)
    return loaded[name.lower()]


def make_room() -> None:
    if sum(table.count * len(table.columns) for table in loaded.values()) > MAX_LOADED_CELLS:
        connection().close()
        connection.cache_clear()
        loaded.clear()


def spelling_of(cells: dict[str, list[Cell]], separator: str, options: dict[str, Any]) -> Spelling:
    """For columns that do not tell: what the file's other columns agree on, or else the settings."""
    decimal, dates = options.get("decimal"), options.get("dates")
    if decimal not in (None, ".", ",") or dates not in (None, "day-first", "month-first"):
        raise ValueError(f'decimal must be "." or ",", and dates "day-first" or "month-first", {SETTING}.')
    samples = [values[:1000] for name, values in cells.items() if not is_identifier(name)]
    marks = set(map(decimal_mark, samples)) - {None}
    orders = set(map(is_day_first, samples)) - {None}
    usual = "." if separator in ("", ",") else None
    return Spelling(
        marks.pop() if len(marks) == 1 else decimal or usual,
        orders.pop() if len(orders) == 1 else dates and dates == "day-first",
    )


def run(sql: str, limit: int, offset: int = 0) -> Answer:
    """Up to `limit` rows of one SELECT, with the tables that it names loaded first."""
    import duckdb

    tables: list[Table] = []
    try:
        make_room()
        tables = tables_of(sql)
        answer = fetch(sql, limit, offset)
    except duckdb.InterruptException as error:
        raise ValueError(f"The query was stopped after {QUERY_SECONDS} s. Ask for less.") from error
    except duckdb.OutOfMemoryException as error:
        raise ValueError(f"The query needs over {SEALED['memory_limit']} of memory. Ask for less.") from error
    except duckdb.Error as error:
        columns = [
            f"{each.source.name} has: {', '.join(c.name for c in each.columns[:30])}." for each in tables
        ]
        raise ValueError(
            " ".join([str(error).split("\n")[0][:300], *columns, *notes_on(sql, tables)])
        ) from error
    answer.notes = notes_on(sql, tables)
    return answer


def notes_on(sql: str, tables: list[Table]) -> list[str]:
    has_all = re.search(r"(?i)(select|,|\.)\s*\*|^\s*from", sql)
    used = [each for table in tables for each in table.columns if has_all or each.name.lower() in sql.lower()]
    notes = [note for table in tables for note in table.notes] + [each.problem or each.note for each in used]
    return [note for note in dict.fromkeys(notes) if note][:4]


def tables_of(sql: str) -> list[Table]:
    names, own_names = names_in(sql)
    tables = []
    for name in names:
        if name.lower() not in own_names:
            tables.append(load(sources.find(name), name))
        else:  # a WITH clause may read the table whose name it takes
            tables += [load(each) for each in sources.listed() if each.name.lower() == name.lower()]
    return tables


@functools.lru_cache(maxsize=64)
def names_in(sql: str) -> tuple[list[str], set[str]]:
    """The tables that a query reads, and the names that it defines. Anything but one SELECT is refused."""
    if len(sql) > MAX_SQL:
        raise ValueError(f"The query is over the limit of {MAX_SQL:,} characters.")
    if [each.type.name for each in connection().extract_statements(sql)] != ["SELECT"]:
        raise ValueError("Only one SELECT can run: tables are read-only.")
    tree = json.loads(connection().execute("SELECT json_serialize_sql(?)", [sql]).fetchall()[0][0])
    if tree["error"]:
        raise ValueError("Only a plain SELECT can run: tables are read-only.")
    names, own_names = [], set()
    for node in nodes(tree):
        if (
            node.get("type") == "TABLE_FUNCTION"
            and node["function"].get("function_name") not in TABLE_FUNCTIONS
        ):
            raise ValueError(
                "SQL cannot open files or call that function. Name a table: SELECT * FROM sales."
            )
        if node.get("type") == "BASE_TABLE":
            names.append(node["table_name"])
        own_names |= {entry["key"].lower() for entry in node.get("cte_map", {}).get("map", [])}
    return list(dict.fromkeys(names)), own_names


def nodes(tree: Any) -> Iterator[dict[str, Any]]:
    if isinstance(tree, dict):
        yield tree
    for child in tree.values() if isinstance(tree, dict) else tree if isinstance(tree, list) else []:
        yield from nodes(child)


def fetch(sql: str, limit: int, offset: int = 0) -> Answer:
    with connection().cursor() as cursor:
        timer = threading.Timer(QUERY_SECONDS, cursor.interrupt)
        cursor.execute("BEGIN TRANSACTION READ ONLY")
        timer.start()
        try:
            result = cursor.sql(sql)
            rows = result.limit(min(limit, readers.MAX_CELLS // len(result.columns) + 1), offset).fetchall()
        finally:
            timer.cancel()
        readers.check_size(len(rows) * len(result.columns))
        kinds = [kind_of(str(each)) for each in result.types]
        return Answer(result.columns, kinds, [[*map(plain, row)] for row in rows], [])


def kind_of(sql_type: str) -> str:
    if re.fullmatch(r"\w*INT|U?INTEGER|DOUBLE|FLOAT|DECIMAL\(.*\)", sql_type):
        return "number"
    return "date" if sql_type.startswith(("DATE", "TIME")) else "text"


def plain(value: Any) -> Any:
    """A value that JSON can hold."""
    if isinstance(value, float | Decimal) and math.isfinite(value):
        is_whole = value == int(value) and abs(int(value)) < 10**18
        return int(value) if is_whole else float(f"{value:.15g}")
    return value if value is None or isinstance(value, int | str) else str(value)
