"""The offer's second tier: tools that the model reads only the names of. Calling one loads its definition."""

import math
from collections.abc import Sequence

from msgspec.structs import replace

from pegboard.core.agent.chat import Chat
from pegboard.core.engine.conversation import Expectation
from pegboard.core.messages import Call, Definition, Name
from pegboard.core.retrieval.ranking import Hit
from pegboard.core.runtime.own_tools import LOAD
from pegboard.core.runtime.toolbox import Toolbox

MOST_CALLABLE = 60  # of a chat's latest names, since each is an alternative in the grammar
BEARABLE_LOSS = 0.03  # the chance that the wanted tool is missing from names that were read ahead


def unread_names(chat: Chat, toolbox: Toolbox) -> list[Definition]:
    """Each takes no arguments, so that the model does not guess at parameters that it has not read."""
    read = chat.definitions
    names = [each for each in chat.names if each.id not in read and toolbox.get(each.id)]
    return [
        Definition(each.plugin, each.name, each.alias, "", LOAD.parameters) for each in names[:MOST_CALLABLE]
    ]


def with_names(expectation: Expectation, names: Sequence[Definition]) -> Expectation:
    """Wherever the model has a free choice of tool."""
    if not (expectation.tools and expectation.prose):
        return expectation
    defined = {key for each in expectation.tools for key in (each.id, each.alias)}
    more = (each for each in names if defined.isdisjoint((each.id, each.alias)))
    return replace(expectation, tools=(*expectation.tools, *more))


def loading(call: Call, names: Sequence[Definition], toolbox: Toolbox) -> Call:
    """A bare name asks for the definition, unless there are no parameters to read about."""
    tool = toolbox.get(call.id)
    alias = next((each.alias for each in names if each.id == call.id), None)
    if alias and tool and tool.parameters.get("properties") and not call.arguments:
        return replace(call, plugin=LOAD.plugin, name=LOAD.name, alias=alias)
    return call


def still_serve(guess: Sequence[Name], wanted: Sequence[Hit], defined: Sequence[Definition]) -> bool:
    """Whether names that were read ahead may stay. Others would have the whole request read again."""
    held, aliases = {each.id for each in guess}, {each.alias: each.id for each in defined}
    if any(aliases.get(each.alias, each.id) != each.id for each in guess):
        return False
    return sum(math.exp(hit.log_prior) for hit in wanted if hit.tool.id not in held) <= BEARABLE_LOSS
