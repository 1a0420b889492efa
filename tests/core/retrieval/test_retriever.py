import asyncio
import random
import sqlite3
import threading
import weakref
from contextlib import closing

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from pegboard.core.config import Config, Folders, Settings
from pegboard.core.errors import StoreError
from pegboard.core.models.choice import embedding_model
from pegboard.core.retrieval.embedder import Embedder, unit
from pegboard.core.retrieval.ranking import Said
from pegboard.core.retrieval.retriever import Retriever
from pegboard.core.tools import Example, Tool

TOOLS = [
    Tool("home", name, description)
    for name, description in {
        "weather": "Get the current weather in a city.",
        "convert": "Convert an amount from one unit of measurement to another, such as miles or pounds.",
        "add_note": "Add a note to the notebook.",
        "list_folder": "List the files in a folder.",
        "send_mail": "Send an email to somebody.",
        "book_taxi": "Book a taxi to an address.",
        "water_plants": "Turn on the garden's sprinklers.",
        "clear_print_queue": "Fix a printer by clearing its stuck print queue.",
        "zq_sync": "Copies records.",
        "copy_records": "Run a sync that copies records from one store to another.",
    }.items()
]


class Counting(Embedder):
    """The real embedder, which also keeps the texts that it was given."""

    def __init__(self, name):
        config = Config(Folders.find(), Settings(embedder=name))
        super().__init__(asyncio.run(embedding_model(config, lambda event: None)))
        self.texts = []

    def _embed(self, text):
        self.texts.append(text)
        return super()._embed(text)


@pytest.fixture(scope="module")
def minilm():
    return Counting("minilm")


@pytest.fixture(scope="module")
def e5():
    return Counting("e5-small")


def synced(retriever, embedder, tools=TOOLS, progress=lambda done, total: None):
    retriever.sync(tools, embedder, progress, threading.Event())
    return retriever


@pytest.fixture
def retriever(config, home, minilm):
    with closing(Retriever(config, [home])) as retriever:
        yield synced(retriever, minilm)


def names(hits):
    return [hit.tool.name for hit in hits]


def first(retriever, text, *history):
    said = [Said("assistant" if at % 2 else "user", each) for at, each in enumerate(history)]
    return names(retriever.rank(text, said).offered)[:1]


def test_a_tool_is_found_with_no_word_in_common(retriever):
    assert first(retriever, "is it going to rain in Oslo?") == ["weather"]
    assert first(retriever, "I need a cab to the station") == ["book_taxi"]


def test_a_tool_that_is_named_comes_first(retriever):
    (hit, *_) = retriever.rank("run zq_sync").offered
    assert (hit.tool.name, hit.why) == ("zq_sync", "name")


def test_a_request_for_two_things_is_offered_both(retriever):
    ranking = retriever.rank("Check the weather in Oslo, and then book a taxi to the harbour.")
    assert {"weather", "book_taxi"} <= set(names(ranking.offered))


def test_earlier_turns_count_only_when_the_request_leans_on_them(retriever):
    history = "convert 12 miles", "To what?"
    assert first(retriever, "the metric one", *history) == ["convert"]
    assert first(retriever, "what's the weather in Oslo?", *history) == ["weather"]


def test_a_hidden_tool_is_never_ranked(retriever, minilm):
    synced(retriever, minilm, [replace(TOOLS[0], hidden=True), *TOOLS[1:]])
    assert "weather" not in names(retriever.rank("what's the weather in Oslo?").hits)


@pytest.mark.parametrize(
    "text", ["what's", "a-b", "AND", '"', "🙂", "今天天气怎么样", "", "NEAR(a b) x:*", "\ud800\0"]
)
def test_no_text_is_taken_for_a_keyword_query(retriever, text):
    retriever._repair = None  # a fault would otherwise be mended, and go unseen
    scores = [hit.score for hit in retriever.rank(text).hits]
    assert scores == sorted(scores, reverse=True)
    assert scores or not text.isalpha()


@settings(max_examples=60)
@given(st.text(), st.lists(st.text(max_size=40), max_size=3))
def test_any_chat_gives_a_sound_ranking(retriever, text, history):
    retriever._repair = None
    ranking = retriever.rank(text, [Said("user", each) for each in history])
    assert all(0 <= hit.score <= 1 for hit in ranking.hits)
    assert ranking.shortlist == ranking.hits[: len(ranking.shortlist)]


def test_the_standard_librarys_sqlite_is_not_needed(config, home, minilm, monkeypatch):
    monkeypatch.delattr(sqlite3, "connect")
    with closing(Retriever(config, [home])) as retriever:
        assert first(synced(retriever, minilm), "is it going to rain in Oslo?") == ["weather"]
        assert retriever._index.nearest(minilm.query("rain"), 3)


def test_only_a_changed_text_is_embedded_again(retriever, config, home, minilm):
    changed = [replace(TOOLS[0], examples=(Example("do I need a brolly?"),)), *TOOLS[1:]]
    minilm.texts.clear()
    with closing(Retriever(config, [home])) as later:
        synced(later, minilm, changed)
        assert [text for text in minilm.texts if text] == ["do I need a brolly?"]
        assert first(later, "should I take my brolly?") == ["weather"]


def test_two_sets_of_folders_share_vectors_and_no_tools(retriever, config, home, minilm):
    minilm.texts.clear()
    with closing(Retriever(config, [home / "other"])) as other:
        synced(other, minilm, TOOLS[1:3])
        assert not any(minilm.texts)
        assert set(names(other.rank("what's the weather in Oslo?").hits)) == {"convert", "add_note"}
    assert first(retriever, "what's the weather in Oslo?") == ["weather"]


def test_another_embedder_rebuilds_the_index_with_its_prefixes(retriever, e5):
    e5.texts.clear()
    assert first(synced(retriever, e5), "is it going to rain in Oslo?") == ["weather"]
    assert f"passage: {TOOLS[0].description}" in e5.texts
    assert "query: is it going to rain in Oslo" in e5.texts


JAMMED = "my thesis is trapped in the printer"


def examples_in(retriever):
    return [ask for hit in retriever.rank(JAMMED).hits for ask in hit.tool.model_written]


def test_two_processes_follow_what_is_written_and_deleted_and_keep_their_vectors(
    retriever, config, home, minilm
):
    printer = next(tool for tool in TOOLS if tool.name == "clear_print_queue")
    with closing(Retriever(config, [home])) as other:
        assert examples_in(synced(other, minilm)) == []
        minilm.texts.clear()
        retriever.teach(printer, [JAMMED])
        assert examples_in(retriever) == examples_in(other) == [JAMMED]
        retriever.written.delete([each.id for each in retriever.written.all()])
        assert examples_in(other) == examples_in(retriever) == []
    assert TOOLS[0].description not in minilm.texts


def test_a_tool_that_has_gone_while_the_model_wrote_keeps_its_turn(retriever, minilm):
    synced(retriever, minilm, TOOLS[1:]).teach(TOOLS[0], ["is it raining?"])
    assert TOOLS[0] in synced(retriever, minilm).without_examples()


def test_an_embedder_beside_another_joins_their_vectors(retriever, minilm, e5):
    both = Embedder(replace(e5.model, key="both", beside=minilm.model))
    own, other = np.split(both.query("rain"), 2)
    assert np.allclose(unit(own), e5.query("rain"), atol=1e-6)
    assert np.allclose(unit(other), minilm.query("rain"), atol=1e-6)
    assert first(synced(retriever, both), "is it going to rain in Oslo?") == ["weather"]


def test_what_a_server_says_of_itself_tells_its_tools_from_their_twins(retriever, minilm):
    abouts = {"a": "Recipes for home cooking", "b": "Timetables of trains and buses"}
    twins = [Tool(plugin, "lookup", "Look up an entry.", about=about) for plugin, about in abouts.items()]
    synced(retriever, minilm, [*TOOLS, *twins])
    asks = ("look up how to bake a lasagne", "look up the next departure to Leeds by rail")
    assert [retriever.rank(ask).hits[0].tool.plugin for ask in asks] == ["a", "b"]


@pytest.mark.parametrize("embedder", ["minilm", "e5"])
def test_small_talk_is_offered_nothing_by_either_embedder(retriever, request, embedder):
    synced(retriever, request.getfixturevalue(embedder))
    for text in ("hey, good evening", "cheers, that helped", "what is your name?"):
        assert first(retriever, text) == []
    assert first(retriever, "email Jo the minutes") == ["send_mail"]


def test_keywords_serve_while_tools_are_embedded(config, home, minilm):
    found = []
    with closing(Retriever(config, [home])) as retriever:
        synced(retriever, minilm, progress=lambda *_: found.append(first(retriever, "book a taxi")))
    assert found == [["book_taxi"]] * len(TOOLS)


def test_a_damaged_index_is_made_again_and_lessons_outlive_it(retriever, config, home, minilm):
    retriever.lessons.add("home.water_plants", "the tomatoes look sad", "pick")
    retriever.close()
    for path in (config.folders.cache / "index").glob("*.sqlite"):
        path.write_bytes(b"no database" * 1000)
    assert first(synced(retriever, minilm), "my tomatoes are looking sad") == ["water_plants"]


def test_a_mark_counts_only_against_like_requests_until_it_is_deleted(retriever):
    like, unlike = "copy the records to the other store", "run zq_sync"
    assert first(retriever, like) == ["copy_records"]
    lesson = retriever.lessons.add("home.copy_records", "copy my records to another store", "wrong")
    assert names(retriever.rank(like).hits)[0] != "copy_records"
    assert first(retriever, unlike) == ["zq_sync"]
    assert retriever.lessons.delete(lesson.id)
    assert first(retriever, like) == ["copy_records"]


def test_damaged_lessons_are_named_and_left_as_they_are(retriever):
    retriever.lessons.path.write_bytes(b"no database" * 1000)
    assert first(retriever, "what's the weather in Oslo?") == ["weather"]
    with pytest.raises(StoreError, match="damaged"):
        retriever.lessons.add("home.weather", "brolly?", "pick")
    assert retriever.lessons.path.read_bytes() == b"no database" * 1000


@pytest.mark.parametrize("with_vectors", [True, False])
def test_amending_ranks_as_a_new_index_does(config, home, minilm, monkeypatch, with_vectors):
    def scores(retriever):
        requests = (
            "is it going to rain in Oslo?",
            "run zq_sync",
            "copy the records",
            "email Jo and get a cab",
        )
        return [{hit.tool.id: hit.score for hit in retriever.rank(text).hits} for text in requests]

    monkeypatch.setattr("pegboard.core.retrieval.vectors._SPARE_ROWS", 2)
    embedder, chance, tools = minilm if with_vectors else None, random.Random(1), {}
    versions = [*TOOLS, *(replace(tool, description="Copies mail.") for tool in TOOLS)]
    versions += [replace(tool, hidden=True) for tool in TOOLS[:3]]
    with closing(Retriever(config, [home])) as amended, closing(Retriever(config, [home / "b"])) as whole:
        synced(amended, embedder, [])._repair = None
        for _ in range(25):
            new = {tool.id: tool for tool in chance.sample(versions, 2)}
            gone = [tools.pop(id) for id in list(tools) if id in new or chance.random() < 0.15]
            tools |= new
            assert amended.amend(gone, new.values())
            for ours, theirs in zip(
                scores(amended), scores(synced(whole, embedder, tools.values())), strict=True
            ):
                assert ours == pytest.approx(theirs, rel=1e-3)


def test_amending_leaves_many_new_tools_and_a_changed_index_to_a_sync(retriever, config, home, minilm):
    assert not retriever.amend([], [replace(TOOLS[0], name=f"t{number}") for number in range(21)])
    with closing(Retriever(config, [home])) as other:
        assert synced(other, minilm).amend(TOOLS[:1], [])
    assert not retriever.amend(TOOLS[1:2], [])
    assert first(retriever, "is it going to rain in Oslo?") == ["weather"]


def test_a_replaced_snapshot_is_freed_at_once(retriever):
    assert first(retriever, "book a taxi") == ["book_taxi"]
    replaced = [weakref.ref(each) for each in (retriever._snapshot, retriever._snapshot.lexicon)]
    assert retriever.amend(TOOLS[:1], [])
    assert first(retriever, "book a taxi") == ["book_taxi"]
    assert [each() for each in replaced] == [None, None]


def test_a_deprecated_tool_makes_way_for_its_successor_and_is_found_where_it_has_none(retriever, minilm):
    old = Tool("home", "feed_fish", "Feed the fish in the tank.")
    retired = replace(old, description=f"{old.description} This tool is deprecated.")
    new = Tool("home", "feed_pets", "Feed the cat, the dog or the fish.")
    for tools, first in (([old, new], old), ([retired, new], new), ([retired], retired)):
        synced(retriever, minilm, [*TOOLS, *tools])
        assert retriever.rank("feed the fish").offered[0].tool == first
        assert retired not in retriever.without_examples()
