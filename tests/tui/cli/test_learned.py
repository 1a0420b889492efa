import pytest

from pegboard.core.errors import PegboardError
from pegboard.core.retrieval.lessons import Lessons
from support.chat import TOOLS, write_everyday
from support.suites import invoke, json_lines, scripted


def requests():
    return [lesson["request"] for lesson in json_lines("learned", "list")]


def test_lessons_are_listed_and_deleted(config):
    for request, kind in [("one \x1b[31m", "pick"), ("two", "wrong"), ("three", "written"), ("four", "pick")]:
        Lessons(config).add("p.t", request, kind)
    shown = invoke("learned", "list").stdout
    assert "one \\x1b[31m" in shown and "model-written  p.t  three" in shown
    with pytest.raises(PegboardError, match="number 9"):
        invoke("learned", "delete", 2, 9)
    assert invoke("learned", "delete").exit_code == 2
    invoke("learned", "delete", 1)
    invoke("learned", "delete", "--written")
    assert requests() == ["two", "four"]
    invoke("learned", "delete", "--all")
    assert requests() == []


def test_written_requests_are_new_and_replace_none_of_the_users(tmp_path, config, monkeypatch):
    Lessons(config).add("everyday.weather", "Is it cold?", "wrong")
    model = scripted(monkeypatch)
    repeats = ["Is it cold?", TOOLS[0]["description"], "will it snow"]
    model.replies = ['1. "Will it snow?"\nHope that helps!', *repeats, "Do I need a coat?"]
    folder = write_everyday(tmp_path / "plugins", TOOLS[:1])
    for _ in range(2):
        invoke("learned", "write", "everyday", "--count", 2, "--plugins", folder)
    assert requests() == ["Is it cold?", "Will it snow?", "Do I need a coat?"]
    assert [lesson.kind for lesson in Lessons(config).all()] == ["wrong", "written", "written"]
    with pytest.raises(PegboardError, match="No plugin absent"):
        invoke("learned", "write", "absent", "--plugins", folder)
