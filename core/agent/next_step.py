"""Retrieving again after a result, for the part of the request that no call has served yet."""

from pegboard.core.agent.steps import Turn
from pegboard.core.memory.facts import is_memory_tool
from pegboard.core.retrieval.phrasing import clauses, tidy
from pegboard.core.retrieval.ranking import Hit
from pegboard.core.runtime.own_tools import PLUGIN
from pegboard.core.runtime.toolbox import Toolbox

SERVING_HITS = 5  # a part counts as served once a tool among so many of its hits was called
TOOLS_A_STEP = 2


async def for_next_step(turn: Turn, toolbox: Toolbox) -> tuple[str, list[Hit]]:
    """That part, and its tools. After a failure or a refusal no other way is suggested."""
    last, parts = turn.results[-1], clauses(tidy(turn.request.text))
    if len(parts) < 2 or not last.ok or last.call.plugin == PLUGIN or turn.request.tool:
        return "", []
    called = {result.call.id for result in turn.results}
    for part in parts:
        ranking = turn.ranked_parts[part] = turn.ranked_parts.get(part) or await toolbox.rank(part)
        fitting = [*ranking.offered, *ranking.named][:SERVING_HITS]
        if ranking.clear and called.isdisjoint(hit.tool.id for hit in fitting):
            best = ranking.offered[:TOOLS_A_STEP]
            return part, [hit for hit in best if not (hit.tool.needs or is_memory_tool(hit.tool))]
    return "", []
