import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pegboard.core.config import PACKAGE
from pegboard.core.events import ToolCall, ToolResult
from pegboard.core.markdown import MAX_BYTES, Document
from pegboard.plugins.documents import documents, edits
from support import scripted
from support.chat import chatting
from support.plugins import write_files
from support.toolbox import calling

PLAN = """\
---
title: Plan
# Q1
---
# Plan

## Q1

* Hire a designer
* Launch in March
  * Tell the press

## Q2

We move to the
new office.\x20\x20

```sh
## Q1
```

### Risks

Rent may rise.
Parking is scarce.
"""
ADDED = PLAN.replace("press\n", "press\n* Fix the roof\n")


@pytest.fixture
def plan(here):
    return write_files(here, {"plan.md": PLAN}) / "plan.md"


def edit(operation, **arguments):
    return documents.save_draft("plan.md", getattr(documents, operation)("plan.md", **arguments))


@pytest.mark.parametrize(
    "saved",
    [
        str.encode,
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r").encode("utf-16"),
        lambda text: text.replace("\n", "\r\n", 3).rstrip().encode(),
    ],
    ids=["plain", "bom and crlf", "utf-16", "mixed and unended"],
)
def test_a_line_is_added_and_no_other_byte_changes(plan, saved):
    plan.write_bytes(saved(PLAN))
    plan.chmod(0o640)
    assert documents.section_names("PLAN")["sections"] == ["Plan", "Q1", "Q2", "Risks"]
    edit("add_line", section="the q1 section", text="- Fix the roof")
    assert (plan.read_bytes(), plan.stat().st_mode & 0o777) == (saved(ADDED), 0o640)
    documents.undo()
    assert plan.read_bytes() == saved(PLAN)


@pytest.mark.parametrize(
    ("operation", "arguments", "old", "new"),
    [
        ("add_line", {"section": "Q2", "text": "Rest."}, "```\n\n", "```\n\nRest.\n\n"),
        ("add_line", {"section": "Plan", "text": "Intro."}, "# Plan\n", "# Plan\n\nIntro.\n"),
        ("add_line", {"section": edits.END, "text": "Bye."}, "scarce.\n", "scarce.\n\nBye.\n"),
        ("add_section", {"title": "Q3", "text": "Rest."}, "scarce.\n", "scarce.\n\n## Q3\n\nRest.\n"),
        ("add_section", {"title": "Easter", "after": "Q1"}, "press\n", "press\n\n## Easter\n"),
        ("replace_text", {"old": "march", "new": r"April\1"}, "March", r"April\1"),
        ("replace_text", {"old": "Risks", "new": "Worries"}, "Risks", "Worries"),
        ("replace_block", {"about": "the launch", "text": "Wait"}, "Launch in March", "Wait"),
        (
            "replace_block",
            {"about": "office", "text": "We stay."},
            "We move to the\nnew office.  ",
            "We stay.",
        ),
        ("delete_block", {"about": "the line about designers"}, "* Hire a designer\n", ""),
        ("delete_block", {"about": "office", "section": "Q2"}, "We move to the\nnew office.  \n\n", ""),
        ("delete_block", {"about": "rent"}, "Rent may rise.\n", ""),
        ("delete_section", {"section": "Q2"}, PLAN[PLAN.index("\n## Q2") :], ""),
    ],
)
def test_each_operation(plan, operation, arguments, old, new):
    edit(operation, **arguments)
    assert plan.read_text() == PLAN.replace(old, new)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("# A\n9) x\n# B\n", "# A\n9) x\n10) new\n# B\n"),
        ("# A\n- [x] x\n\n- [x] y", "# A\n- [x] x\n\n- [x] y\n\n- [ ] new"),
        ("A\n=\nB\n=\n", "A\n=\n\nnew\n\nB\n=\n"),
        ("# A\n\nx\n\n---\n\n# B\n", "# A\n\nx\n\nnew\n\n---\n\n# B\n"),
        ("# A\n| k |\n|---|\n", "# A\n| k |\n|---|\n\nnew\n"),
    ],
)
def test_a_new_line_follows_the_style_of_its_section(plan, before, after):
    plan.write_text(before)
    edit("add_line", section="A", text="new")
    assert plan.read_text() == after


@given(st.lists(st.sampled_from(["# B", "x", "", "- y", "  z", "```", "---", "> q", "<!--", "a|b", "-|-"])))
def test_adding_to_any_section_only_inserts(lines):
    document = Document.of("\n".join(["# A", *lines]).encode())
    start, end, new = edits.add_line(document, "A", "new")
    assert start == end
    assert document.sections[0].body <= start <= document.sections[0].own_end
    assert "".join(new).endswith("new")


def test_sections_of_one_name_are_told_apart(plan):
    plan.write_text("# 2024\n## Q1\n# 2025\n## Q1\n")
    with pytest.raises(ValueError, match="several sections: 2024 > Q1; 2025 > Q1"):
        edit("add_line", section="Q1", text="x")
    edit("add_line", section="2025 > Q1", text="x")
    assert plan.read_text() == "# 2024\n## Q1\n# 2025\n## Q1\n\nx\n"


@pytest.mark.parametrize(
    ("content", "operation", "arguments", "cause"),
    [
        (PLAN, "add_line", {"section": "Q9", "text": "x"}, "There are: Plan; Q1; Q2; Risks"),
        (PLAN, "add_line", {"section": "Q2", "text": "```"}, "other parts"),
        ("# A\n```\ncode\n", "add_line", {"section": "A", "text": "x"}, "left open"),
        (PLAN, "add_line", {"section": "Q1", "text": "\x1b[2J"}, "control characters"),
        (PLAN, "delete_block", {"about": "rent", "section": "Q1"}, "No line in Q1"),
        ("- red car\n- red bus\n", "delete_block", {"about": "red"}, "fits 2 lines"),
        (PLAN, "replace_text", {"old": "the", "new": "a"}, "2 times"),
        ("# Café\n".encode("cp1252"), "add_section", {"title": "x"}, "save it as UTF-8"),
        pytest.param("x" * (MAX_BYTES + 1), "add_section", {"title": "x"}, "limit", id="large"),
    ],
)
def test_a_refusal_names_its_cause_and_changes_nothing(plan, here, content, operation, arguments, cause):
    before = (write_files(here, {"plan.md": content}) / "plan.md").read_bytes()
    with pytest.raises(ValueError, match=cause):
        edit(operation, **arguments)
    assert plan.read_bytes() == before


def test_only_markdown_within_the_folders_is_edited(here):
    write_files(here, {"../private.md": PLAN, "app.py": "# Q1\n"})
    (here / "link.md").symlink_to("../private.md")
    for path, cause in (("../private.md", "outside"), ("link.md", "outside"), ("app.py", "not a Markdown")):
        with pytest.raises(ValueError, match=cause):
            documents.add_line(path, "Q1", "x")


async def test_chained_drafts_ask_once_and_yield_to_a_change_made_meanwhile(plan):
    asked = []

    async def approver(approval):
        asked.append(approval.preview)
        plan.write_text(PLAN + "Mine.\n")
        return "once"

    async with calling(approver=approver, yes=False) as call:
        first = await call("documents.add_line", path="plan.md", section="Q1", text="Fix the roof")
        second = await call("documents.delete_block", path="plan.md", about="rent", draft=first.data)
        assert plan.read_text() == PLAN
        saved = await call("documents.save_draft", path="plan.md", draft=second.data)
    [preview] = asked
    changed = [line for line in preview.splitlines()[2:] if line[0] in "+-"]
    assert changed == ["+* Fix the roof", "-Rent may rise."]
    assert "has changed since the draft" in saved.content
    assert plan.read_text() == PLAN + "Mine.\n"


def test_undo_steps_back_and_never_loses_a_later_change(plan):
    edit("add_line", section="Q1", text="Fix the roof")
    edit("delete_section", section="Q2")
    assert "+## Q2" in documents.show_undo()
    documents.undo("plan.md")
    assert plan.read_text() == ADDED
    plan.write_text(ADDED + "Mine.\n")
    with pytest.raises(ValueError, match="would lose"):
        documents.undo()
    plan.write_text(ADDED)
    documents.undo()
    assert plan.read_text() == PLAN
    with pytest.raises(ValueError, match="no edit to undo"):
        documents.undo()


def test_undo_leaves_a_newer_undo_log_alone(plan, home):
    edit("add_line", section="Q1", text="Fix the roof")
    [entry] = (home / "plugin-data/documents").iterdir()
    entry.write_text(json.dumps(json.loads(entry.read_text()) | {"version": 2}))
    with pytest.raises(ValueError, match="another version"):
        documents.undo()
    assert plan.read_text() == ADDED


@pytest.mark.parametrize("mode", ["guided", "native"])
async def test_a_request_goes_through_the_sub_agent_to_one_approval(plan, monkeypatch, mode):
    model = scripted.script_the_model(monkeypatch, mode)
    model.replies = [
        scripted.call("edit_document", path="plan.md"),
        scripted.call("add_line", path="plan.md", section="Q1", text="Fix the roof"),
    ]
    asked = []

    async def approver(approval):
        asked.append(approval)
        return "once"

    async with chatting(PACKAGE / "plugins", yes=False, approver=approver) as (assistant, events):
        await assistant.ask("Add a line about fixing the roof to the Q1 section of plan.md")
    assert [each.name for each in events.of(ToolCall)] == ["edit_document", "add_line", "save_draft"]
    assert ["+* Fix the roof" in each.preview for each in asked if each.kind == "call"] == [True]
    assert "Saved plan.md" in events.of(ToolResult)[-1].content
    assert plan.read_text() == ADDED
