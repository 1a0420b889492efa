"""The model on its own: its own template, and a menu of five tools that holds the right one."""

import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from pegboard.core.engine.local import LocalEngine
from pegboard.core.evaluation.attempts import Attempt
from pegboard.core.evaluation.bare import BareModel, Order
from pegboard.core.evaluation.brief import CALL_TOKENS
from pegboard.core.evaluation.suite import Case, Suite
from pegboard.core.formats.stray import opening_pattern, read_stray
from pegboard.core.formats.syntax import Parsed
from pegboard.core.formats.template import render_template
from pegboard.core.schemas.subset import simplify
from pegboard.core.tools import Tool

MENU_SIZE = 5


def menus_for(suite: Suite) -> list[tuple[Case, list[Tool]]]:
    """Cases share their menus, and those that do are neighbours, so each menu is read once."""
    needed = list(dict.fromkeys(each for case in suite.cases for each in case.tools))
    pool = list(dict.fromkeys([*needed, *suite.tools]))
    menus = [(pool * 2)[at:][: min(MENU_SIZE, len(pool))] for at in range(0, len(needed) or 1, MENU_SIZE)]

    def number(at: int, case: Case) -> int:
        return needed.index(case.tools[0]) // MENU_SIZE if case.tools else at % len(menus)

    numbered = sorted(((number(*each), each[1]) for each in enumerate(suite.cases)), key=lambda pair: pair[0])
    return [
        (case, [suite.tools[id] for id in dict.fromkeys([*menus[at], *case.tools])]) for at, case in numbered
    ]


async def attempt_alone(
    case: Case, menu: Sequence[Tool], model: BareModel, engine: LocalEngine, prose_tokens: int
) -> Attempt:
    """`engine` only tells the model's template and call format."""
    said = [{"role": each.role, "content": each.text} for each in case.speech]
    prompt = own_prompt([*said, {"role": "user", "content": case.query.strip()}], menu, engine)
    started = time.perf_counter()
    written = await model.write(Order(prompt, CALL_TOKENS, until_end=True, prose_tokens=prose_tokens))
    name, arguments = next(iter(calls_in(written.text, menu, engine)), (None, None))
    called = name and next((tool.id for tool in menu if tool.name == name), name)
    return Attempt(
        tool=called,
        called=[called] if called else [],
        arguments=arguments,
        asked=False,
        text=written.text,
        offered=[tool.id for tool in menu],
        searches=[],
        tokens_read=written.tokens_read,
        tokens_written=written.tokens_written,
        seconds=time.perf_counter() - started,
    )


def own_prompt(messages: list[dict[str, Any]], menu: Sequence[Tool], engine: LocalEngine) -> str:
    functions = [{"name": t.name, "description": t.description, "parameters": t.parameters} for t in menu]
    tools = [{"type": "function", "function": each} for each in functions]
    return render_template(engine.loaded.vocabulary, messages, tools=tools, enable_thinking=False)


def calls_in(text: str, menu: Sequence[Tool], engine: LocalEngine) -> list[Parsed]:
    """Generously: a call in any shape counts."""
    schemas, syntax = {tool.name: simplify(tool.parameters) for tool in menu}, engine.syntax
    if calls := syntax.read_all(text[max(text.find(syntax.opening), 0) :], schemas):
        return calls
    with suppress(ValueError):
        if found := opening_pattern(schemas).search(text):
            return read_stray(text, found.start("body"), schemas)[0]
    return []
