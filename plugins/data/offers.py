"""The groupings, measures and filters that a table offers, spelled as requests are, each with its SQL."""

import calendar
import re
from dataclasses import dataclass
from typing import Any

from . import names, readers, sources, store
from .cells import Column, amount, moment
from .names import literal, words
from .store import Table, identifier

NO_GROUP = "nothing, one total"
NO_FILTER = "all rows"
MAX_FILTER_VALUES = 200
MAX_LOOKUPS = 6
PERIODS = {
    "month": "strftime({0}, '%Y-%m')",
    "year": "strftime({0}, '%Y')",
    "quarter": "year({0}) || '-Q' || quarter({0})",
    "week": "strftime({0}, '%G-W%V')",
    "day": "{0}::DATE",
}
FUNCTIONS = {"sum": "sum({})", "average": "round(avg({}), 4)", "highest": "max({})", "lowest": "min({})"}
SYNONYMS = {
    **{f"{period}ly": period for period in PERIODS},
    "daily": "day",
    "annual": "year",
    "total": "sum",
    "avg": "average",
    "mean": "average",
    "max": "highest",
    "maximum": "highest",
    "min": "lowest",
    "minimum": "lowest",
    "number": "count",
}
NOT_ADDED = {
    "price",
    "rate",
    "percent",
    "pct",
    "age",
    "rating",
    "score",
    "temperature",
    "temp",
    "average",
    "ratio",
}
CALENDAR = {"year", "month", "quarter", "week", "weekday", "hour"}


@dataclass
class Field:
    name: str
    sql: str
    column: Column
    table: Table
    joins: tuple[str, ...] = ()

    @property
    def values(self) -> list[Any]:
        """The commonest values: one more than are offered, if there are too many."""
        name, table = identifier(self.column.name), identifier(self.table.source.name)
        sql = f"SELECT {name} FROM {table} WHERE {name} IS NOT NULL GROUP BY 1 ORDER BY count(*) DESC, 1"
        return [value for (value,) in asked(self.table, sql)]


@dataclass
class Offer:
    sql: str
    alias: str
    uses: tuple[Field, ...] = ()
    is_ordered: bool = False


def asked(table: Table, sql: str) -> list[list[Any]]:
    if sql not in table.answers:
        table.answers[sql] = store.fetch(sql, MAX_FILTER_VALUES + 1).rows
    return table.answers[sql]


def fields_of(table: Table) -> list[Field]:
    """The table's columns, then those of the tables that its keys lead to, such as an order's customer."""
    reached: list[tuple[Table, tuple[str, ...], str]] = [(table, (), "")]
    listed = sources.listed()
    for current, joins, _ in reached:
        for column, other, key in lookups(current, listed):
            if len(reached) <= MAX_LOOKUPS and all(other is not each for each, _, _ in reached):
                here, there = identifier(current.source.name), identifier(other.source.name)
                join = f"LEFT JOIN {there} ON {here}.{identifier(column)} = {there}.{identifier(key)}"
                named = [word for word in words(column) if word != "id"] or words(other.source.name)
                reached.append((other, (*joins, join), "_".join(named)))
    fields: dict[str, Field] = {}
    for current, joins, role in reached:
        prefix = f"{identifier(current.source.name)}." if len(reached) > 1 else ""
        for each in current.columns:
            name = role if role and each.name.lower() in ("name", "title") else each.name
            name = f"{role}_{each.name}" if name.lower() in fields else name
            if not (joins and words(each.name)[-1:] == ["id"]):
                fields[name.lower()] = Field(name, prefix + identifier(each.name), each, current, joins)
    return list(fields.values())


def lookups(table: Table, listed: list[sources.Source]) -> list[tuple[str, Table, str]]:
    """Declared foreign keys, and columns like customer_id beside a table of customers, to a unique key."""
    here = table.source
    declared = readers.foreign_keys(here.path, here.part)
    near = [
        each
        for each in listed
        if (each.path == here.path if here.part else each.path.parent == here.path.parent)
    ]
    found = []
    for column in table.columns:
        target, named_key = declared.get(column.name, ("", None))
        wanted = words(target) or (words(column.name)[:-1] if words(column.name)[-1:] == ["id"] else None)
        source = next((each for each in near if words(each.part or each.path.stem) == wanted), here)
        try:
            other = table if source == here else store.load(source)
        except ValueError:  # the table itself can still be used
            continue
        keys = [words(named_key)] if named_key else [words(column.name), ["id"]]
        key = next((each for each in other.columns if words(each.name) in keys), None)
        if other is not table and key and key.sql_type == column.sql_type:
            name = identifier(key.name)
            is_unique = f"SELECT count({name}) = count(DISTINCT {name}) FROM {identifier(source.name)}"
            if asked(other, is_unique) == [[True]]:
                found.append((column.name, other, key.name))
    return found


def is_calendar(field: Field) -> bool:
    return bool(words(field.name)) and CALENDAR.issuperset(words(field.name)[-1:])


def categories(fields: list[Field]) -> list[Field]:
    """Columns to group or filter by: those with few values first, and ids last."""
    found = [
        each
        for each in fields
        if each.column.kind == "text"
        or (each.column.kind == "number" and (is_calendar(each) or names.is_identifier(each.name)))
    ]
    return sorted(
        [each for each in found if each.values and words(each.name) != ["id"]],
        key=lambda each: (names.is_identifier(each.name), len(each.values) > 50, len(each.values) == 1),
    )


def groupings(fields: list[Field]) -> dict[str, Offer]:
    dates = [each for each in fields if each.column.kind == "date"]
    periods = [
        (f"{period} of {each.name}", Offer(sql.format(each.sql), period, (each,), is_ordered=True))
        for each in dates
        for period, sql in PERIODS.items()
    ]
    plain = [
        (each.name, Offer(each.sql, each.name, (each,), is_calendar(each))) for each in categories(fields)
    ]
    small = [
        (each.name, Offer(each.sql, each.name, (each,), is_ordered=True))
        for each in amounts(fields)
        if each.column.sql_type == "BIGINT" and len(each.values) <= 12 and not names.is_money(each.name)
    ]
    return dict(
        [*periods[:1], *plain[:3], (NO_GROUP, Offer("", "")), *periods[1:5], *plain[3:], *periods[5:], *small]
    )


def amounts(fields: list[Field]) -> list[Field]:
    """A looked-up table's numbers repeat on every row that leads to them, so they are not added up."""
    found = [each for each in fields if each.column.kind == "number" and not each.joins]
    return sorted(
        [each for each in found if not names.is_identifier(each.name) and not is_calendar(each)],
        key=lambda each: (bool(NOT_ADDED.intersection(words(each.name))), names.money_rank(each.name)),
    )


def measures(fields: list[Field]) -> dict[str, Offer]:
    numbers = {each.name: Offer(each.sql, each.name, (each,)) for each in amounts(fields)}
    quantity = next((each for each in amounts(fields) if names.is_quantity(each.name)), None)
    price = next(
        (each for each in fields if each.column.kind == "number" and names.is_price(each.name)), None
    )
    if (
        quantity
        and price
        and not any(names.money_rank(name) < names.MONEY.index("profit") for name in numbers)
    ):
        product = Offer(f"{quantity.sql} * {price.sql}", "revenue", (quantity, price))
        numbers = {f"revenue ({quantity.name} * {price.name})": product, **numbers}
    likely: list[tuple[str, Offer]] = []
    others: list[tuple[str, Offer]] = []
    for name, number in numbers.items():
        is_added = number.alias == "revenue" or not NOT_ADDED.intersection(words(name))
        for function, sql in FUNCTIONS.items():
            alias = number.alias if function == "sum" else f"{function}_{number.alias}"
            offer = (f"{function} of {name}", Offer(sql.format(number.sql), alias, number.uses))
            (likely if function == ("sum" if is_added else "average") else others).append(offer)
    others.sort(key=lambda offer: not offer[0].startswith("average"))
    distinct = [
        (
            f"count of distinct {each.name}",
            Offer(f"count(DISTINCT {each.sql})", f"{each.name}_count", (each,)),
        )
        for each in categories(fields)
    ]
    return dict([*likely[:1], ("count of rows", Offer("count(*)", "count")), *likely[1:], *others, *distinct])


def filters(fields: list[Field]) -> dict[str, Offer]:
    offers = {NO_FILTER: Offer("", "")}
    months = {}
    for each in [each for each in fields if each.column.sql_type in ("DATE", "TIMESTAMP")][:2]:
        name, table = identifier(each.column.name), identifier(each.table.source.name)
        sql = f"SELECT DISTINCT year({name}), month({name}) FROM {table} WHERE {name} IS NOT NULL"
        for year, month in asked(each.table, f"{sql} ORDER BY ALL DESC"):
            offers[f"{each.name} in {year}"] = Offer(f"year({each.sql}) = {year}", "", (each,))
            in_month = f"{PERIODS['month'].format(each.sql)} = '{year:04}-{month:02}'"
            months[f"{each.name} in {calendar.month_name[month]} {year}"] = Offer(in_month, "", (each,))
    for each in categories(fields):
        if len(each.values) <= MAX_FILTER_VALUES and words(each.name)[-1:] != ["id"]:
            for value in each.values:
                if len(str(value)) <= 40 and str(value).isprintable():
                    sql = literal(value) if isinstance(value, str) else str(value)
                    offers[f"{each.name} = {value}"] = Offer(f"{each.sql} = {sql}", "", (each,))
    return offers | months


def comparison(given: str, fields: list[Field]) -> Offer | None:
    """A filter that is not on offer, such as `revenue > 100`."""
    found = re.fullmatch(r"(.+?)\s*(<=|>=|!=|<>|==?|<|>)\s*(.+)", given.strip())
    field = next((each for each in fields if found and words(each.name) == words(found[1])), None)
    if not found or not field:
        return None
    operator, value = found[2].replace("==", "="), found[3].strip("\"'")
    if field.column.kind == "text":
        return Offer(f"lower({field.sql}) {operator} {literal(value.lower())}", "", (field,))
    if field.column.kind == "number" and (number := amount(value, ".")):
        return Offer(f"{field.sql} {operator} {number[0]:f}", "", (field,))
    if re.fullmatch(r"\d{4}-\d\d-\d\d", value) and field.column.kind == "date" and moment(value, None):
        return Offer(f"{field.sql}::DATE {operator} {literal(value)}", "", (field,))
    raise ValueError(f"Compare {field.name} with a {field.column.kind}, like 100 or 2025-01-31.")


def pick(given: str, offers: dict[str, Offer], noun: str) -> str:
    """The offer as spelled, or else the first that has all the given words."""

    def meaning(text: str) -> set[str]:
        return {SYNONYMS.get(word, word) for word in words(text)} - {"of", "by", "per", "the", "in", "each"}

    if given in offers:
        return given
    wanted = meaning(given)
    matches = [name for name in offers if wanted == meaning(name)] or [
        name for name in offers if wanted <= meaning(name)
    ]
    if not matches:
        raise ValueError(f'There is no {noun} "{given}". Choose from: {"; ".join(list(offers)[:12])}.')
    return matches[0]


def aggregation(table: Table, group_by: str, measure: str, condition: str) -> tuple[str, str]:
    """The SQL, and what it gives in words."""
    if not table.count:
        raise ValueError(f"{table.source.place} has column names but no rows.")
    fields = fields_of(table)
    groups, numbers, conditions = groupings(fields), measures(fields), filters(fields)
    group_by = NO_GROUP if group_by.lower() in ("", "none") else pick(group_by, groups, "grouping")
    measure = pick(measure, numbers, "measure")
    where = None if condition in conditions else comparison(condition, fields)
    if not where:
        condition = NO_FILTER if condition.lower() == "none" else pick(condition, conditions, "filter")
        where = conditions[condition]
    group, number = groups[group_by], numbers[measure]
    used = [*group.uses, *number.uses, *where.uses]
    for each in used:
        if each.column.problem:
            raise ValueError(f"{each.table.source.place}: {each.column.problem}")
    selected = ", ".join(f"{each.sql} AS {identifier(each.alias)}" for each in (group, number) if each.sql)
    lines = [f"SELECT {selected}", f"FROM {identifier(table.source.name)}"]
    lines += dict.fromkeys(join for each in used for join in each.joins)
    title = f"{measure} in {table.source.name}"
    if where.sql:
        lines.append(f"WHERE {where.sql}")
    if group.sql:
        is_named = group.uses[0].column.kind == "text"  # January, February: the file's order is the right one
        in_order = f"min({identifier(table.source.name)}.rowid)" if is_named else "1"
        lines.append(f"GROUP BY 1 ORDER BY {in_order if group.is_ordered else '2 DESC, 1'}")
        title += f" by {group_by}"
    return "\n".join(lines), title + (f", where {condition}" if where.sql else "")
