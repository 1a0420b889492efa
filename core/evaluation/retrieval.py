"""Retrieval alone, beside plain cosine on the same cases."""

import time
from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean

import numpy as np
import psutil
from msgspec import Struct

from pegboard.core.config import Config
from pegboard.core.evaluation.plain import Plain
from pegboard.core.evaluation.rig import indexed
from pegboard.core.evaluation.scoring import DEPTHS, ranking_scores, recall
from pegboard.core.evaluation.suite import Case, Suite
from pegboard.core.events import Emit, Progress
from pegboard.core.retrieval.ranking import Ranking, Verdict


class Found(Struct, frozen=True, tag="case", tag_field="type"):
    case: Case
    control: bool
    ranked: list[str]
    shortlist: list[str]
    verdict: Verdict
    plain: list[str]
    seconds: float
    named: list[str] = []


class Group(Struct, frozen=True):
    """Means over its cases. Those that need no tool count only towards what is offered, and how much."""

    cases: int
    ours: dict[str, float]
    plain: dict[str, float]


class Costs(Struct, frozen=True):
    start_s: float  # loading the embedder, bringing the index up to date, and a first request
    median_ms: float
    p95_ms: float
    resident_mb: float


async def measure_retrieval(suite: Suite, config: Config, emit: Emit) -> tuple[list[Found], Costs]:
    cases = [*suite.cases, *suite.controls]
    rankings: list[tuple[Ranking, float]] = []
    started = time.perf_counter()
    async with indexed(suite, config, emit) as toolbox:
        start_s = time.perf_counter() - started
        for done, case in enumerate(cases):
            emit(Progress("measure", "retrieval", done, 2 * len(cases)))
            toolbox.held_out = case.query if suite.is_installed else None
            started = time.perf_counter()
            rankings.append((await toolbox.rank(case.query, case.speech), time.perf_counter() - started))
        resident = psutil.Process().memory_info().rss  # before the baseline adds its own vectors
        plain = await Plain.of(toolbox, config, emit, suite.originals)
    found = []
    for done, (case, (ranking, seconds)) in enumerate(zip(cases, rankings, strict=True)):
        emit(Progress("measure", "retrieval", len(cases) + done, 2 * len(cases)))
        tiers = (ranking.hits, ranking.shortlist, ranking.named)
        ranked, shortlist, named = ([hit.tool.id for hit in hits] for hits in tiers)
        nearest = [tool.id for tool in plain.nearest(case.query, max(DEPTHS))]
        found.append(
            Found(case, done >= len(suite.cases), ranked, shortlist, ranking.verdict, nearest, seconds, named)
        )
    emit(Progress("measure", "retrieval", 1, 1, finished=True))
    median, p95 = np.percentile([1000 * each.seconds for each in found] or [0], [50, 95])
    return found, Costs(start_s, float(median), float(p95), resident / 1e6)


def groups_of(found: Sequence[Found]) -> dict[str, Group]:
    """All cases, then each part and each subset where there are several, then the controls."""
    cases = [each for each in found if not each.control]
    parts = {part: [each for each in cases if each.case.part == part] for part in ("tune", "test")}
    names = sorted({each.case.subset for each in cases})
    subsets = {
        f"subset {name or '-'}": [each for each in cases if each.case.subset == name] for name in names
    }
    groups = (
        {"all": cases}
        | (parts if all(parts.values()) else {})
        | (subsets if len(subsets) > 1 else {})
        | {"controls": [each for each in found if each.control]}
    )
    return {name: _group(members) for name, members in groups.items() if members}


def _group(found: Sequence[Found]) -> Group:
    plain = [ranking_scores(each.case, each.plain) for each in found]
    return Group(len(found), _means([_scores(each) for each in found]), _means(plain))


def _scores(found: Found) -> dict[str, float]:
    scores = ranking_scores(found.case, found.ranked)
    if found.case.tools:
        scores["shortlist"] = recall(found.case, found.shortlist)
        offered = found.shortlist if found.verdict != "none" else []
        scores["listed"] = recall(found.case, [*offered, *found.named])
    gate = {"offered": found.verdict != "none", "sure": found.verdict == "sure"}
    gate["any_listed"] = gate["offered"] or bool(found.named)
    return scores | gate | {"tools": len(found.shortlist), "names": len(found.named)}


def _means(scores: Sequence[dict[str, float]]) -> dict[str, float]:
    columns = defaultdict(list)
    for each in scores:
        for name, score in each.items():
            columns[name].append(score)
    return {name: fmean(column) for name, column in columns.items()}
