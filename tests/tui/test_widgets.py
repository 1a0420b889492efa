"""What the screen makes of events. The assistant is never started here."""

import asyncio

import pytest
from msgspec.structs import replace
from textual.events import Paste

from pegboard.core import events
from pegboard.core.events import OfferedTool
from pegboard.core.tools import Approval, Problem, Tool
from pegboard.tui.screens.approval import ApprovalDialog
from pegboard.tui.widgets.call_card import CallCard
from pegboard.tui.widgets.reply import Reply
from pegboard.tui.widgets.scrollback import MOST_ENTRIES
from support.tui import HOSTILE, HOSTILE_SHOWN, click_text, drawn, sees, until, words

TICKET = OfferedTool("office", "open_ticket", 0.62, "words: fix")
RESET = OfferedTool("office", "reset_printer", 0.86, "meaning")
WEATHER = OfferedTool("sky", "weather", 0.21, "meaning")
WRITE = Approval(
    "call", Tool("notes", "add", "Add a note."), {"text": "oats"}, "/p/notes.toml", ("jot {text}",)
)


@pytest.fixture
def opened(unstarted):
    return unstarted


async def test_the_panel_gives_the_catalogue_and_its_problems(opened):
    problems = [Problem(f"/p/{name}/plugin.toml", "No name.", "Add one.", 3) for name in "abc"]
    async with opened(events.CatalogueChanged(1203, 14, problems, ["/p"])) as (pilot, chat):
        await sees(pilot, "1,203 tools 14 plugins ✗ a/plugin.toml:3 No name.", chat.catalogue)
        await pilot.press("f9")
        await sees(pilot, "14 plugins /p ✗", chat.catalogue)
        await sees(pilot, "open for 1 more", chat.catalogue)


async def test_a_card_and_an_approval_name_the_values_that_the_request_lacks(opened):
    call = events.ToolCall("sky", "weather", {"city": "Oslo"}, "model", left_out={"units": "imperial"})
    async with opened(call) as (pilot, _):
        await sees(pilot, 'Left out, as it was not found in the request: units "imperial"')
        await pilot.app.push_screen(ApprovalDialog(replace(WRITE, unfounded=("text",))))
        await sees(pilot, "Not found in the request: text")


async def test_the_panel_follows_a_search_as_it_happens(opened):
    search = events.ToolCall("pegboard", "search_tools", {"query": "paper jam"}, "model")
    async with opened(events.ToolsOffered([TICKET], [RESET, WEATHER]), search) as (pilot, chat):
        await sees(pilot, "SEARCH searching… “paper jam”", chat.tools)
        await sees(pilot, "open_ticket 0.62 office · words: fix NEAR MISSES ○ reset_printer", chat.tools)
        chat.show(events.ToolsAdded([RESET], "search"))
        chat.show(events.ToolResult("pegboard", "search_tools", True, "found"))
        chat.show(events.ToolCall("office", "reset_printer", {}, "retrieval"))
        await sees(pilot, "▸ reset_printer 0.86 ↳ reset_printer · by retrieval", chat.tools)
        chat.show(events.ToolResult("office", "reset_printer", False, "offline"))
        await sees(pilot, "✗ reset_printer", chat.tools)
        await sees(pilot, "NEAR MISSES ○ weather", chat.tools)


async def test_the_panel_shows_the_names_and_the_one_that_is_loaded(opened):
    async with opened(events.ToolsOffered([TICKET], [RESET, WEATHER], named=[RESET])) as (pilot, chat):
        await sees(pilot, "BY NAME loaded if called ◐ reset_printer 0.86 NEAR MISSES ○ weather", chat.tools)
        chat.show(events.ToolCall("pegboard", "load_tool", {}, "model"))
        chat.show(events.ToolsAdded([RESET], "name"))
        await sees(pilot, "LOADED", chat.tools)
        chat.show(events.ToolsAdded([WEATHER], "step", "check the sky"))
        await sees(pilot, "NEXT STEP 1 found “check the sky”", chat.tools)


async def test_likely_tools_stand_in_for_the_last_turn_while_there_is_a_draft(opened):
    shown = events.ToolsOffered([TICKET]), events.Usage(1, 1, 1, 99), events.ToolsLikely([WEATHER])
    async with opened(*shown, events.ReadAhead(57)) as (pilot, chat):
        await sees(pilot, "LIKELY as you type ● weather", chat.tools)
        await pilot.press("f9")
        await sees(pilot, "57 read ahead", chat.meter)
        chat.show(events.ToolsLikely([]))
        await sees(pilot, "OFFERED ● open_ticket", chat.tools)
        assert "read ahead" not in words(pilot.app)


async def test_the_meter_accounts_for_tokens_and_compactions(opened):
    async with opened(
        events.ToolsOffered([]),
        events.Prompt(600, 580, 20),
        events.Prompt(650, 620, 30),
        events.Usage(120, 210, 900, 4096),
        events.CatalogueCost(34210),
        events.Compacted(3900, 1200, 6),
        events.TurnEnd("", 0.33, 21.2),
    ) as (pilot, chat):
        assert words(pilot.app, chat.meter) == (
            "TOKENS 1,230 of 4,096 ■ system 120 ■ tools 210 ■ chat 900 ■ left 2,866 "
            "↓ 6 turns 3,900 → 1,200 tools sent 210 every tool 34,210"
        )
        await click_text(pilot, "▸ details")
        await sees(pilot, "34,210 SPEED cached 580 read 50 wait 330 ms tokens/s 21.2", chat.meter)


async def test_a_key_hides_the_panel_and_leaves_its_status_line(opened):
    async with opened(events.ToolsOffered([TICKET]), size=(100, 30)) as (pilot, chat):
        assert (chat.panel.region.width, chat.status.display) == (34, False)
        await pilot.press("f8")
        await sees(pilot, "offered open_ticket", chat.status)
        assert "OFFERED" not in drawn(pilot.app) and chat.transcript.region.width == 98
        await pilot.press("ctrl+t")  # only for as long as it has the focus
        await sees(pilot, "OFFERED")
        await pilot.press("escape")
        await until(pilot, lambda: "OFFERED" not in drawn(pilot.app), 20)
        await pilot.press("f8")
        await sees(pilot, "OFFERED")


async def test_a_small_terminal_folds_the_panel_into_a_line(opened):
    shown = events.CatalogueChanged(203, 9, [], []), events.ToolsOffered([TICKET]), events.Usage(1, 2, 3, 99)
    async with opened(*shown, size=(80, 24)) as (pilot, chat):
        assert words(pilot.app, chat.status) == "203 tools · offered open_ticket 93 left"
        assert "OFFERED" not in drawn(pilot.app)
        await pilot.click(chat.status)
        await sees(pilot, "open_ticket 0.62")
        await sees(pilot, "TOKENS 6 of 99")
        await pilot.press("escape", "h", "i")
        assert chat.composer.text == "hi"
        assert "OFFERED" not in drawn(pilot.app)


async def test_thinking_is_folded_until_opened(opened):
    async with opened(events.Thinking("weigh the "), events.Thinking("options"), events.Text("Yes.")) as (
        pilot,
        _,
    ):
        await sees(pilot, "Thinking · 3 words")
        assert "weigh" not in drawn(pilot.app)
        await pilot.press("shift+tab", "enter")
        await sees(pilot, "weigh the options")
        await click_text(pilot, "Thinking")
        await until(pilot, lambda: "weigh" not in drawn(pilot.app))


async def test_a_reply_streams_as_markdown_and_loses_nothing(opened):
    text = "# Plan\n\nUse **bold** and <b>list[int]</b> &#x202e;\nnext line\n\n- one\n- two"
    async with opened() as (pilot, chat):
        for at, letter in enumerate(text):
            chat.show(events.Text(letter))
            await asyncio.sleep(0.01 if at % 5 == 0 else 0)
        await sees(
            pilot, "Plan Use bold and <b>list[int]</b> &#x202e; next line • one • two", chat.transcript
        )
        assert chat.query_one(Reply).source == text


@pytest.mark.parametrize(
    "text",
    ["- item\n" * 45, "|a" * 50 + "\n" + "|-" * 50 + "\n" + "x\n" * 30, "word " * 1000 + "\n\n"],
    ids=["list", "table", "prose"],
)
async def test_a_huge_reply_makes_few_widgets_and_shows_to_its_end(opened, monkeypatch, text):
    monkeypatch.setattr("pegboard.tui.widgets.reply.MOST_WIDGETS", 20)
    monkeypatch.setattr("pegboard.tui.widgets.reply.MOST_CHARACTERS", 2000)
    monkeypatch.setattr("pegboard.tui.widgets.reply._MOST_TOKENS", 200)
    async with opened(events.Text(text + "The [/end]")) as (pilot, chat):
        chat.transcript.go_to_end()
        await sees(pilot, "The [/end]", chat.transcript)
        chat.show(events.Text(" at last."))
        await sees(pilot, "The [/end] at last.", chat.transcript)
        assert len(chat.query_one(Reply).walk_children()) < 100


async def test_outside_text_is_shown_literally_in_the_chat_and_the_panel(opened):
    tool = OfferedTool("[/p]", "[/x]\x1b", 0.5, "[/why]")
    async with opened(
        events.CatalogueChanged(1, 1, [Problem("/p/[b].toml", HOSTILE)], ["/[/f]"]),
        events.ModelReady("[/m]", "guided", 99),
        events.ToolsOffered([tool]),
        events.ToolsAdded([tool], "search", HOSTILE),
        events.ToolCall(tool.plugin, tool.name, {"[/k]": HOSTILE}),
        events.ToolResult(tool.plugin, tool.name, False, HOSTILE),
        events.Text(HOSTILE),
        events.Error(HOSTILE, HOSTILE),
        events.Progress("load", HOSTILE),
        size=(160, 40),
    ) as (pilot, chat):
        chat.panel.styles.width = 52
        await pilot.pause()
        await until(pilot, lambda: drawn(pilot.app, chat.transcript).count(HOSTILE_SHOWN) == 4)
        assert "[/p].[/x]\\x1b" in drawn(pilot.app, chat.transcript)
        assert '[/k] "see [/var/log] and [k=1, then [/ \\u001b[31m"' in drawn(pilot.app, chat.transcript)
        for widget in (chat.catalogue, chat.tools, chat.activity):
            assert HOSTILE_SHOWN in drawn(pilot.app, widget)
        assert "[/p] · [/why]" in drawn(pilot.app, chat.tools)
        assert "[/m]" in drawn(pilot.app, chat.composer)
        assert "\x1b" not in drawn(pilot.app)
        await pilot.click(CallCard)
        await until(pilot, lambda: pilot.app.screen is not chat and HOSTILE_SHOWN in drawn(pilot.app))


async def test_outside_text_is_shown_literally_in_the_dialog(opened):
    approval = Approval("trust", Tool("[/p]", "[/x]", HOSTILE), {"[/k]": "[/v]"}, HOSTILE, (HOSTILE,))
    async with opened() as (pilot, chat):
        asking = asyncio.create_task(chat.approve(approval))
        await sees(pilot, "Trust the plugin [/p]?")
        assert drawn(pilot.app).count(HOSTILE_SHOWN) == 3
        assert "[/k] [/v]" in drawn(pilot.app)
        assert "Run once" not in drawn(pilot.app)
        await pilot.click("#always")
        assert await asking == "always"


@pytest.mark.parametrize(("keys", "answer"), [(["tab"], "deny"), (["tab", "right"], "once")])
async def test_typing_does_not_answer_the_dialog(opened, keys, answer):
    async with opened(size=(80, 24)) as (pilot, chat):
        asking = asyncio.create_task(chat.approve(WRITE))
        await sees(pilot, "Runs jot {text}")
        await pilot.press("y", "a", "space", "enter", "right", "right", "enter")
        assert not asking.done()
        await pilot.press(*keys, "enter")
        assert await asking == answer


async def test_a_cancelled_question_closes_its_dialog(opened):
    async with opened() as (pilot, chat):
        asking = asyncio.create_task(chat.approve(WRITE))
        await sees(pilot, "Run notes.add?")
        asking.cancel()
        await until(pilot, lambda: pilot.app.screen is chat, 20)


@pytest.mark.parametrize("ending", ["\n", "\r", "\r\n"])
async def test_a_paste_of_several_lines_stays_one_draft(opened, ending):
    async with opened() as (pilot, chat):
        pilot.app.post_message(Paste(ending.join(["one", "  two", "three"])))
        await until(pilot, lambda: chat.composer.text)
        await pilot.press("ctrl+j", "4")
        assert chat.composer.text == "one\n  two\nthree\n4"
        assert not chat.busy


@pytest.mark.parametrize("piece", ["x", "a line\n"])
async def test_a_huge_result_makes_a_small_card_that_opens_in_full(opened, piece):
    result = events.ToolResult("files", "read", True, piece * (230_000 // len(piece)) + " END")
    async with opened(events.ToolCall("files", "read", {}), result) as (pilot, chat):
        assert chat.query_one(CallCard).size.height < 10
        await pilot.press("shift+tab", "enter")
        await sees(pilot, "{}")
        await pilot.press("end")
        await sees(pilot, "END")


async def test_old_entries_are_pruned(opened):
    async with opened(*(events.Notice(f"note {n}.") for n in range(MOST_ENTRIES + 30))) as (pilot, chat):
        await until(pilot, lambda: len(chat.transcript.children) == MOST_ENTRIES, 20)
        assert f"note {MOST_ENTRIES + 29}." in str(chat.transcript.children[-1].content)


async def test_progress_shows_until_it_ends_and_leaves_no_timer(opened):
    async with opened(events.Progress("download", "tiny", 5_000_000, 20_000_000)) as (pilot, chat):
        await sees(pilot, "Downloading tiny 5.0 MB of 20.0 MB", chat.activity)
        chat.show(events.Progress("download", "tiny", finished=True))
        await until(pilot, lambda: not words(pilot.app, chat.activity), 20)
        assert chat.activity.auto_refresh is None


async def test_typing_reaches_the_prompt_from_the_panel(opened):
    async with opened(events.ToolsOffered([TICKET])) as (pilot, chat):
        await click_text(pilot, "open_ticket")
        assert chat.tools.selected == "office.open_ticket"
        await pilot.press("h", "o", "p")
        assert chat.composer.text == "hop"


async def test_the_panel_shows_the_walked_tree_live_choices_and_unlocks(opened):
    log = OfferedTool("code", "git_log", 0.7, "meaning", "code/git")
    shown = (
        events.CatalogueChanged(14, 2, [], ["/p"], {"code": 6, "data": 3}, hidden=4),
        events.ToolsOffered([]),
        events.ToolsAdded([log], "tree", "recent commits", ["code"]),
        events.ChoicesLoaded("code", "git_log", "branch", 2, 40),
        events.ChoicesLoaded("code", "git_log", "author", 0, 0, HOSTILE),
        events.ToolCall("code", "git_log", {}, "model"),
        events.ToolResult("code", "git_log", True, "one commit"),
        events.ToolsAdded([OfferedTool("code", "git_diff", 0.3, "unlocked")], "unlock"),
    )
    async with opened(*shown, size=(120, 60)) as (pilot, chat):
        await sees(pilot, "UNLOCKED 1 found ● git_diff 0.30 OPENED 1 found “recent commits”", chat.tools)
        assert "TREE" not in drawn(pilot.app) and "LIVE CHOICES" not in drawn(pilot.app)
        await pilot.press("f9")
        await sees(pilot, "git_log.branch 2 of 40 git_log.author free text see [/var/log]", chat.tools)
        await sees(
            pilot, "TREE 14 tools ├ code 6 └ git └ data 3 + elsewhere 1 + hidden until needed 4", chat.tools
        )


async def test_a_sub_agents_calls_are_nested_and_each_gets_its_own_result(opened):
    shown = (
        events.ToolCall("documents", "edit_document", {}),
        events.ToolCall("documents", "add_line", {}, depth=1),
        events.ToolResult("documents", "add_line", False, "No such section.", depth=1),
        events.ToolResult("documents", "edit_document", True, "{}", display=f"+ one\n+ {HOSTILE}"),
    )
    async with opened(*shown) as (pilot, chat):
        outer, inner = chat.query(CallCard)
        await sees(pilot, f"+ one + {HOSTILE_SHOWN}", outer)
        await sees(pilot, "No such section.", inner)
        assert inner.region.x > outer.region.x


async def test_the_dialog_shows_a_preview_and_no_always_for_a_tool_that_always_asks(opened):
    tool = Tool("code", "run", "Run it.", always_ask=True)
    async with opened() as (pilot, _):
        pilot.app.push_screen(ApprovalDialog(Approval("call", tool, {}, "/p", ("sh",), "-old\n+[b]new")))
        await sees(pilot, "Change -old +[b]new")
        assert "Run once" in words(pilot.app) and "Always allow" not in words(pilot.app)
