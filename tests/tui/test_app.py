"""The whole app, with a real model and real tools."""

import json
import sys
from contextlib import asynccontextmanager

import psutil
import pytest

from pegboard.core.config import Config
from pegboard.core.messages import Result, User
from pegboard.tui.widgets.call_card import CallCard
from pegboard.tui.widgets.entries import Request
from pegboard.tui.widgets.reply import Reply
from support.tui import click_text, drawn, sees, untested_app, until

MODEL = "smollm2-135m"
TIDE = "When is the next high tide?"
NAP = "Take a long nap now"


def tool(name, description, example, code):
    command = [sys.executable, "-c", code]
    return {"name": name, "description": description, "examples": [example], "command": command}


@pytest.fixture
def opened(tmp_path):
    nap = f"import os, time; open({str(tmp_path / 'pid')!r}, 'w').write(str(os.getpid())); time.sleep(60)"
    tools = [
        tool("tide", "Tell the time of the next high tide.", TIDE, "print('High tide is at 14:05.')"),
        tool("nap", "Take a long nap.", NAP, nap),
        tool("[/moon]", "Tell the phase of the moon.", "Is the moon full?", "print('Waxing.')"),
    ]
    folder = tmp_path / "plugins"
    folder.mkdir()
    (folder / "shore.json").write_text(json.dumps({"tools": tools}))

    @asynccontextmanager
    async def open_app(*, model=MODEL, yes=True, resume=False):
        app = untested_app(Config.load(model=model, plugins=(folder,), yes=yes), resume=resume)
        async with app.run_test(size=(120, 36), notifications=True) as pilot:
            await sees(pilot, "3 tools")
            if model == MODEL:
                await sees(pilot, "every tool", seconds=300)
            yield pilot, app.screen

    return open_app


async def send(pilot, chat, text):
    chat.composer.text = text
    await pilot.press("enter")


async def finished(pilot, chat):
    await until(pilot, lambda: not chat.busy)


def calls(chat):
    return [(card.call.name, card.call.chosen_by) for card in chat.query(CallCard)]


async def test_a_turn_runs_from_draft_to_answer_and_can_be_continued(opened):
    async with opened(yes=False) as (pilot, chat):
        chat.composer.insert(TIDE)
        await sees(pilot, "LIKELY as you type ● tide", chat.tools, 60)
        await pilot.press("enter")
        await sees(pilot, "Trust the plugin shore?", seconds=120)
        await pilot.press("tab", "tab", "enter")
        await sees(pilot, "Run shore.tide?")
        await pilot.click("#once")
        await finished(pilot, chat)
        assert [card.result.content.strip() for card in chat.query(CallCard)] == ["High tide is at 14:05."]
        assert chat.query_one(Reply).source.strip() == chat.assistant.messages[-1].text.strip()
        await sees(pilot, "✓ tide", chat.tools)
        await pilot.press("ctrl+o")
        await sees(pilot, "The prompt last sent")
        assert TIDE in pilot.app.screen.text
        await sees(pilot, "<|im_start|>system")

    async with opened(resume=True) as (pilot, chat):
        await until(pilot, lambda: [card.call.name for card in chat.query(CallCard)] == ["tide"])
        assert str(chat.query_one(Request).content) == TIDE
        await pilot.press("ctrl+n")
        await sees(pilot, "Every tool hangs on the board.")
        await finished(pilot, chat)
        assert chat.assistant.messages == []


async def test_a_wrong_turn_can_be_marked_searched_again_or_given_another_tool(opened):
    async with opened() as (pilot, chat):
        await send(pilot, chat, TIDE)
        await finished(pilot, chat)
        await pilot.press("ctrl+g")
        await sees(pilot, "shore.tide now ranks lower")

        await click_text(pilot, "[/moon]")
        await pilot.press("p")
        assert chat.assistant.pinned == {"shore.[/moon]"}
        await sees(pilot, "shore.[/moon] is pinned")
        await pilot.press("enter")
        await finished(pilot, chat)
        assert calls(chat) == [("[/moon]", "user")]
        assert len(chat.query(Request)) == 1

        await pilot.press("ctrl+r")
        await until(pilot, lambda: calls(chat)[:1] == [("search_tools", "user")])
        await sees(pilot, "SEARCH", chat.tools)


async def test_escape_stops_a_read_a_question_and_a_tool(opened, tmp_path):
    async with opened(yes=False) as (pilot, chat):
        pasted = " ".join(str(number) for number in range(100, 850))
        await send(pilot, chat, pasted)
        await sees(pilot, "Reading", chat.activity, 60)
        await pilot.press("escape")
        await finished(pilot, chat)
        assert (chat.composer.text, chat.assistant.messages, len(chat.query(Request))) == (pasted, [], 0)

        await send(pilot, chat, NAP)
        await sees(pilot, "Trust the plugin shore?", seconds=120)
        await pilot.press("escape")
        await finished(pilot, chat)
        assert chat.composer.text == NAP
        assert not (tmp_path / "pid").exists()

        await pilot.press("ctrl+n")
        await finished(pilot, chat)
        await pilot.press("enter")
        for question in ("Trust the plugin shore?", "Run shore.nap?"):
            await sees(pilot, question, seconds=120)
            await pilot.click("#always")
        await until(pilot, lambda: (tmp_path / "pid").exists() and (tmp_path / "pid").read_text())
        chat.composer.insert("meanwhile")
        await pilot.press("enter")
        await sees(pilot, "queued meanwhile")
        await pilot.press("escape")
        await finished(pilot, chat)
        await until(pilot, lambda: not psutil.pid_exists(int((tmp_path / "pid").read_text())), 20)
        assert chat.composer.text == f"{NAP}\nmeanwhile"
        assert "✗ shore.nap" in drawn(pilot.app)

        await send(pilot, chat, TIDE)
        await sees(pilot, "Run shore.tide?", seconds=120)
        await pilot.click("#once")
        await finished(pilot, chat)
        chat_so_far = chat.assistant.messages
        assert [each.text for each in chat_so_far if isinstance(each, User)] == [NAP, TIDE]
        assert [each.ok for each in chat_so_far if isinstance(each, Result)] == [False, True]


async def test_without_a_model_the_error_shows_and_the_request_is_kept(opened, tmp_path):
    async with opened(model=str(tmp_path / "absent.gguf")) as (pilot, chat):
        await until(pilot, lambda: chat.query("Note.-error"))
        assert "absent.gguf" in chat.query("Note.-error").first().message
        await send(pilot, chat, TIDE)
        await finished(pilot, chat)
        assert chat.composer.text == TIDE
        assert not chat.query(Request)
        await pilot.press("ctrl+r")
        await sees(pilot, "Nothing has been asked yet.")
