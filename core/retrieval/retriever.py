"""Finds the few tools that a request needs."""

import threading
import time
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from pathlib import Path

import apsw
import numpy as np

from pegboard.core.config import Config
from pegboard.core.errors import StoreError
from pegboard.core.retrieval import documents
from pegboard.core.retrieval.deprecation import is_deprecated
from pegboard.core.retrieval.embedder import Embedder
from pegboard.core.retrieval.index import Index, OutdatedError, StaleIndexError, discard
from pegboard.core.retrieval.learned import Learned
from pegboard.core.retrieval.lessons import Lesson, Lessons
from pegboard.core.retrieval.ranker import NOTHING, Ranker
from pegboard.core.retrieval.ranking import Ranking, Said, Skip
from pegboard.core.retrieval.snapshot import Snapshot
from pegboard.core.retrieval.space import Space
from pegboard.core.retrieval.written import WrittenExamples
from pegboard.core.tools import Tool

Progress = Callable[[int, int], None]
FOUND = 5  # a written example must have its tool among so many
_BATCH = 500
_FEW = 20
_PRUNE_AFTER = 2000  # tools that were added by amending
_REPAIR_WAIT_SECONDS = 3
_FAULTS = (apsw.Error, OSError, StaleIndexError, UnicodeError)
_UNWRITABLE = (OSError, apsw.BusyError, apsw.CantOpenError, apsw.FullError, apsw.ReadOnlyError)


class Retriever:
    """`rank` may be called from any thread, also during `sync`."""

    def __init__(self, config: Config, folders: Sequence[Path]) -> None:
        self.lessons = Lessons(config)
        self.written = WrittenExamples.of(config) if config.settings.write_examples else None
        self._config = config
        self._folders = folders
        self._given: dict[str, Tool] = {}
        self._tools: dict[bytes, Tool] = {}  # as they are indexed, with their written examples
        self._written_stamp = 0
        self._embedder: Embedder | None = None
        self._index: Index | None = None
        self._space: Space | None = None
        self._snapshot: Snapshot | None = None
        self._ranker: tuple[object, Ranker] | None = None  # with what it was made from
        self._syncing = threading.RLock()
        self._stop_repair = threading.Event()
        self._unpruned = 0

    def sync(
        self, tools: Collection[Tool], embedder: Embedder | None, progress: Progress, stop: threading.Event
    ) -> None:
        """Make `tools` the ones to rank. After `stop`, the next call goes on from where this one ended."""
        self._stop_repair.set()
        with self._syncing:
            self._stop_repair = threading.Event()
            self._given = {tool.id: tool for tool in tools}
            if embedder is not self._embedder:
                self._disconnect()
                self._embedder = embedder
            self._build(progress, stop)

    def amend(self, gone: Collection[Tool], new: Collection[Tool]) -> bool:
        """Swap a few tools, at a cost that the others do not add to. If it says no, `sync` is needed."""
        with self._syncing:
            snapshot, index = self._snapshot, self._index
            if not (snapshot and index) or (snapshot.space and not snapshot.is_embedded):
                return False
            try:
                snapshot.check()
                return self._amend(snapshot, index, gone, new)
            except _FAULTS:
                return False

    def without_examples(self) -> list[Tool]:
        """The tools that a model should write examples for, the most confusable first."""
        if not (self.written and (snapshot := self._snapshot) and snapshot.is_embedded):
            return []
        done = {*self.written.by_id(snapshot.tools)}
        done |= {lesson.tool_id for lesson in self.lessons.all() if lesson.kind != "wrong"}
        places = [
            place
            for place, tool in enumerate(snapshot.tools)
            if not (tool.examples or tool.model_written or tool.id in done)
            and not (snapshot.is_skill[place] or is_deprecated(tool))
        ]
        likeness = snapshot.likeness_to_nearest() if places else []
        return [snapshot.tools[place] for place in sorted(places, key=lambda place: -likeness[place])]

    def teach(self, tool: Tool, requests: Sequence[str]) -> None:
        """Keep those of a model's requests that retrieve their own tool, once it has them all.

        Those that would not find it as it is now are the ones that teach the most.
        """
        assert self.written
        with (
            self._syncing,
            suppress(*_FAULTS),
        ):  # the next request repairs the index, and the tool keeps its turn
            held = self._tools.get(documents.digest(tool))  # it may have changed while the model wrote
            if held and (snapshot := self._snapshot) and snapshot.is_embedded:
                snapshot.check()
                ranker = Ranker(snapshot, Learned.as_if_written(snapshot, held, requests), FOUND)
                found = {ask: {hit.tool.id for hit in ranker.rank(ask, (), FOUND).hits} for ask in requests}
                self.written.keep(held, [ask for ask in requests if held.id in found[ask]])
                if self.amend([held], [held]):
                    self._written_stamp = self.written.stamp()

    def rank(
        self,
        query: str,
        history: Sequence[Said] = (),
        *,
        limit: int = 20,
        without: str | None = None,
        skip: Skip | None = None,
    ) -> Ranking:
        """`without` is the text of an example to rank as if no tool had it."""
        for damaged in (False, True, None):
            if (snapshot := self._snapshot) is None or not snapshot.tools:
                break
            try:
                snapshot.check()
                if damaged is False and self._has_missed_examples(snapshot):
                    raise OutdatedError
                return self._ranker_for(snapshot, without).rank(query, history, limit, skip)
            except _FAULTS as fault:
                if damaged is not None:
                    self._repair(snapshot, fault if damaged else None)
        return NOTHING

    def close(self) -> None:
        self._stop_repair.set()
        with self._syncing:
            self._disconnect()

    def _has_missed_examples(self, snapshot: Snapshot) -> bool:
        """While tools are being embedded, a request must not wait for that to end."""
        return bool(self.written and self.written.stamp() != self._written_stamp and snapshot.is_embedded)

    def _by_digest(self, tools: Collection[Tool]) -> dict[bytes, Tool]:
        tools = self.written.attached(tools) if self.written else tools
        return {documents.digest(tool): tool for tool in tools if not tool.hidden}

    def _amend(self, snapshot: Snapshot, index: Index, gone: Collection[Tool], new: Collection[Tool]) -> bool:
        held = (snapshot.tools[snapshot.places[tool.id]] for tool in gone if tool.id in snapshot.places)
        leaving = {documents.digest(tool): tool for tool in held}
        coming = self._by_digest(new)
        if len(coming.keys() - leaving.keys()) > _FEW:  # they should be found by their words meanwhile
            return False
        space, tools = snapshot.space, list(coming.values())
        pooled = [space.embed(tool, documents.examples(tool)) for tool in tools] if space else []
        rows, vectors = index.add(list(coming.items()), pooled, space.centre if space else None)
        self._snapshot = snapshot.changed(list(leaving.values()), tools, rows, vectors)
        for digest in leaving:
            del self._tools[digest]
        self._tools |= coming
        for tool in gone:
            self._given.pop(tool.id, None)
        self._given |= {tool.id: tool for tool in new}
        if unused := {int(snapshot.rows[snapshot.places[tool.id]]) for tool in leaving.values()} - {*rows}:
            index.remove(sorted(unused))
        self._unpruned += len(coming)
        if self._unpruned > _PRUNE_AFTER:
            self._unpruned = 0
            index.prune()
        return True

    def _ranker_for(self, snapshot: Snapshot, without: str | None) -> Ranker:
        source = (snapshot, self.lessons.stamp(), without)
        if (kept := self._ranker) is None or kept[0] != source:
            lessons: list[Lesson] = []
            with suppress(StoreError):  # reported where lessons are listed or added
                lessons = self.lessons.all()
            ranker = Ranker(snapshot, Learned(snapshot, lessons, without), self._config.settings.max_tools)
            self._ranker = kept = source, ranker
        return kept[1]

    def _repair(self, snapshot: Snapshot, fault: Exception | None) -> None:
        """Build again behind the caller, who waits only as long as a small catalogue takes."""

        def build(stop: threading.Event) -> None:
            with self._syncing:
                if self._snapshot is snapshot and not stop.is_set():
                    self._build(lambda done, total: None, stop, fault)

        thread = threading.Thread(target=build, args=(self._stop_repair,), daemon=True)
        thread.start()
        deadline = time.monotonic() + _REPAIR_WAIT_SECONDS
        while thread.is_alive() and self._snapshot in (snapshot, None) and time.monotonic() < deadline:
            thread.join(0.01)  # any new snapshot will do, even one that is still being embedded

    def _build(self, progress: Progress, stop: threading.Event, fault: Exception | None = None) -> None:
        """In the file; failing that, in a new file; failing that, in memory."""
        name = self._embedder.model.key if self._embedder else "words"
        path = self._config.folders.cache / "index" / f"{name}.sqlite"
        for _ in range(2):
            try:
                if fault and not isinstance(fault, OutdatedError):
                    self._disconnect()
                    if isinstance(fault, _UNWRITABLE):
                        break
                    discard(path)
                return self._fill(path, progress, stop)
            except _FAULTS as error:
                fault = error
        self._disconnect()
        return self._fill(None, progress, stop)

    def _fill(self, path: Path | None, progress: Progress, stop: threading.Event) -> None:
        self._written_stamp = self.written.stamp() if self.written else 0
        self._tools = self._by_digest(self._given.values())
        tools, embedder = self._tools, self._embedder
        if self._index is None:
            self._index = Index(path, self._folders, len(embedder.query("")) if embedder else 8)
            self._space = Space(embedder, self._index) if embedder else None
        index, space = self._index, self._space
        held = index.keep_only(tools)
        new = [(digest, tool) for digest, tool in tools.items() if digest not in held]
        for start in range(0, len(new), _BATCH):
            if stop.is_set():
                return
            index.add_words(new[start : start + _BATCH])
        if space and self._snapshot and len(new) <= _FEW:  # quicker than making the snapshot twice
            index.add(new, [space.embed(tool, documents.examples(tool)) for _, tool in new], space.centre)
        self._snapshot = snapshot = Snapshot(tools, index, space)
        if space and (waiting := np.flatnonzero(~snapshot.embedded).tolist()):
            for done, place in enumerate(waiting, len(tools) - len(waiting) + 1):
                if stop.is_set():
                    return
                tool = snapshot.tools[place]
                index.add_vector(
                    int(snapshot.rows[place]), *space.embed(tool, documents.examples(tool)), space.centre
                )
                progress(done, len(tools))
            self._snapshot = snapshot = Snapshot(tools, index, space)
        self._ranker_for(snapshot, None)  # embeds the lessons now, not at the first request
        if new:
            index.prune()

    def _disconnect(self) -> None:
        if self._index:
            self._index.close()
        self._index = self._space = self._snapshot = self._ranker = None
