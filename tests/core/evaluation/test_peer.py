from itertools import groupby
from pathlib import Path

from pegboard.core.evaluation.peer import menus_for
from pegboard.core.evaluation.suite import read_suite


def test_each_menu_holds_the_right_tool_among_five_and_is_read_once():
    suite = read_suite(Path(__file__).parents[2] / "suites" / "everyday", (), 0)
    menus = [(case, tuple(tool.id for tool in menu)) for case, menu in menus_for(suite)]
    assert sorted(case.query for case, _ in menus) == sorted(case.query for case in suite.cases)
    assert all(len(set(menu)) == 5 and set(case.tools) <= set(menu) for case, menu in menus)
    in_order = [menu for menu, _ in groupby(menu for _, menu in menus)]
    assert len(in_order) == len(set(in_order))
