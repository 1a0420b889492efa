import os
from pathlib import Path

import pytest
from msgspec.structs import replace

from pegboard.core.evaluation.tasks import Task, Tasks
from pegboard.core.events import ToolResult
from support.scripted import call
from support.suites import invoke, json_lines, scripted

TABLE = "orders (sales, revenue, region, product)"
TOTALS = call("aggregate", table=TABLE, measure="sum of revenue", group_by="month of ordered_on")


@pytest.fixture
def suite(tmp_path):
    suite = Tasks.bundled()
    suite.lay_out(tmp_path)
    return suite


def test_no_task_is_done_by_doing_nothing(suite, tmp_path):
    assert len({task.id for task in suite.tasks}) == len(suite.tasks) >= 20
    assert all(suite.fault(task, [], tmp_path) for task in suite.tasks)


def test_a_result_must_hold_the_very_numbers_and_come_from_the_named_tool(suite, tmp_path):
    task = Task("t", ("?",), shows=("1340",), tool="charts.chart")
    right = ToolResult("charts", "chart", True, "{}", display="January 1,340")
    assert suite.fault(task, [right], tmp_path) is None
    for wrong in ({"display": "21,340"}, {"name": "query"}, {"ok": False}):
        assert suite.fault(task, [replace(right, **wrong)], tmp_path)


def test_an_edit_must_change_nothing_else(suite, tmp_path):
    task = next(task for task in suite.tasks if task.id == "add-line")
    plan = suite.files["plan.md"].replace("website\n", "website\n- Hire a designer\n")
    (tmp_path / "plan.md").write_text(plan.replace("Lisbon", "Porto"))
    assert suite.fault(task, [], tmp_path) == "plan.md lost 1 lines"
    (tmp_path / "plan.md").write_text(plan)
    assert suite.fault(task, [], tmp_path) is None
    (tmp_path / "todo.md").unlink()
    assert suite.fault(task, [], tmp_path) == "todo.md was changed"


def test_both_menus_run_the_real_tools_and_leave_the_process_as_it_was(monkeypatch):
    model = scripted(monkeypatch)
    model.replies = [TOTALS, call("chart", rows="aggregate#1"), "Here.", TOTALS, call("chart"), "Here."]
    before = Path.cwd(), dict(os.environ)
    ours, every, summary = json_lines("eval", "--multi-step", "--limit", 1)
    assert (ours["fault"], every["fault"]) == (None, None)
    assert "Draw the rows" not in model.prompts[0] and "Draw the rows" in model.prompts[3]
    assert [each["success"]["count"] for each in summary["results"]] == [1, 1]
    assert before == (Path.cwd(), dict(os.environ))


def test_a_command_is_never_run_and_the_miss_is_listed(monkeypatch, tmp_path):
    model = scripted(monkeypatch)
    model.replies = [call("run_command", command=f"touch {tmp_path}/chart")]
    shown = invoke("eval", "--multi-step", "--limit", 1, "--menus", "all", "--yes").stdout
    assert "revenue-chart: no result of charts.chart" in shown and "Calls: run_command" in shown
    assert not (tmp_path / "chart").exists()
