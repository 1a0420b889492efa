"""The chat browser, by keyboard in a small terminal."""

from contextlib import asynccontextmanager

import pytest
from textual.app import App

from pegboard.core.chats.store import NEW_CHAT, ChatStore
from pegboard.core.config import PACKAGE
from pegboard.core.messages import User
from pegboard.tui.screens.chats import ChatsScreen
from support.tui import HOSTILE, HOSTILE_SHOWN, sees, until, words


@pytest.fixture
def store():
    store = ChatStore(None)
    store.add("garden", User("plant the tulips"))
    store.add("logs", User(HOSTILE))
    return store


@asynccontextmanager
async def browsing(store):
    answers = []
    async with App(css_path=PACKAGE / "tui" / "pegboard.tcss").run_test(size=(80, 24)) as pilot:
        await pilot.app.push_screen(ChatsScreen(store, "logs"), answers.append)
        await sees(pilot, "Chats · 2")
        yield pilot, answers
        await until(pilot, lambda: answers, 20)


async def test_searching_renaming_exporting_and_branching(store, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    async with browsing(store) as (pilot, answers):
        assert HOSTILE_SHOWN in words(pilot.app, pilot.app.screen.preview)
        await pilot.press("slash", *"tul")
        await sees(pilot, "Chats · 1")
        await pilot.press("down", "r", *"bed", "enter", "e", "e", "j", "b")
    assert sorted(path.name for path in tmp_path.glob("bed*")) == ["bed-2.md", "bed.json", "bed.md"]
    assert store.summary(answers[0]).title == "bed (branch)"


async def test_enter_opens(store):
    async with browsing(store) as (pilot, answers):
        await pilot.press("down", "enter")
    assert answers == ["garden"]


async def test_deleting_asks_and_the_open_chat_gives_way_to_a_new_one(store):
    async with browsing(store) as (pilot, answers):
        await pilot.press("d", "enter")
        assert store.has("logs")
        await pilot.press("d", "y", "escape")
    assert (answers, store.has("logs")) == ([NEW_CHAT], False)
