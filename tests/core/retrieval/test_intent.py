import asyncio
import threading
from contextlib import closing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pegboard.core.config import Config, Folders, Settings
from pegboard.core.models.choice import embedding_model
from pegboard.core.retrieval.embedder import Embedder
from pegboard.core.retrieval.intent import Intent, intent_of_request, intent_of_tool
from pegboard.core.retrieval.phrasing import clauses
from pegboard.core.retrieval.ranking import Said
from pegboard.core.retrieval.retriever import Retriever
from pegboard.core.tools import Tool
from support.openapi import api, read


def operation(method, name, summary=""):
    return read(api({"/things": {method: {"operationId": name, "summary": summary}}}))[1][0]


@pytest.fixture
def bakery():
    verbs = {"get": "get", "post": "create", "patch": "update", "delete": "delete"}
    paths = {
        f"/{thing}": {method: {"operationId": f"{verb}_{thing}"} for method, verb in verbs.items()}
        for thing in ("recipe", "oven", "supplier")
    }
    config = Config(Folders.find(), Settings())
    embedder = Embedder(asyncio.run(embedding_model(config, lambda event: None)))
    with closing(Retriever(config, [])) as retriever:
        retriever.sync(read(api(paths))[1], embedder, lambda done, total: None, threading.Event())
        yield retriever


@pytest.mark.parametrize(
    ("text", "intent"),
    [
        ("Which ovens are free", Intent.READ),
        ("Hey, could you please LIST the ovens", Intent.READ),
        ("I’d like to set up a supplier", Intent.ADD),
        ("how do I rename a recipe", Intent.CHANGE),
        ("take the rye loaf off the menu", Intent.REMOVE),
        ("preheat the oven", Intent.ACT),
        ("make the recipe private", Intent.ACT),
        ("open orders", Intent.UNKNOWN),
        ("in the big oven", Intent.UNKNOWN),
        ("what about the other oven", Intent.UNKNOWN),
        ("", Intent.UNKNOWN),
    ],
)
def test_a_requests_opening_says_what_it_wants(text, intent):
    assert intent_of_request(text) is intent


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.text())
def test_courtesy_changes_no_intent(text):
    assert intent_of_request(f"Please, can you {text}") is intent_of_request(text)


@pytest.mark.parametrize(
    ("method", "name", "summary", "intent"),
    [
        ("get", "schedule", "", Intent.READ),
        ("delete", "markRead", "", Intent.REMOVE),
        ("post", "ovens.search", "", Intent.READ),
        ("post", "op17", "Removes an oven.", Intent.REMOVE),
        ("post", "", "", Intent.ACT),
        ("put", "temperature", "", Intent.CHANGE),
    ],
)
def test_an_operations_intent_is_its_methods_or_its_verbs(method, name, summary, intent):
    assert intent_of_tool(operation(method, name, summary)) is intent


def test_other_tools_have_no_intent():
    assert intent_of_tool(Tool("home", "delete_note", "Delete a note.")) is Intent.UNKNOWN


def test_a_verb_with_a_pronoun_is_a_clause():
    assert clauses("find the rye recipe and print it") == ["find the rye recipe", "print it"]


def test_each_clause_finds_the_operation_of_its_own_kind(bakery):
    hits = bakery.rank("which supplier is late? then scrap the rye recipe").hits
    assert {hit.tool.name for hit in hits[:2]} == {"get_supplier", "delete_recipe"}


def test_a_follow_up_keeps_the_thing_and_changes_the_intent(bakery):
    history = [Said("user", "what is in the rye recipe?"), Said("assistant", "Here you are.")]
    assert bakery.rank("scrap it", history).hits[0].tool.name == "delete_recipe"
