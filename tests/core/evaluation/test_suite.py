import gzip

import pytest

from pegboard.core.errors import PegboardError
from pegboard.core.evaluation.suite import Case, opening_cases, read_suite, sample
from support.suites import write_suite


def test_files_as_people_save_them_read_the_same(tmp_path):
    clean = read_suite(write_suite(tmp_path))
    cases, tools = tmp_path / "cases.jsonl", tmp_path / "tools.json"
    cases.write_bytes(b"\xef\xbb\xbf" + cases.read_bytes().replace(b"\n", b"\r\n \r\n"))
    (tmp_path / "tools.json.gz").write_bytes(gzip.compress(tools.read_bytes()))
    tools.unlink()
    saved = read_suite(tmp_path)
    assert (saved.cases, saved.tools) == (clean.cases, clean.tools)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('\n{"query": 3, "tools": []}', "line 2"),
        ('{"query": "hi", "tools": ["absent"]}', "needs absent"),
        ("\n", "no cases"),
    ],
)
def test_a_faulty_case_is_named(tmp_path, content, message):
    (write_suite(tmp_path) / "cases.jsonl").write_text(content)
    with pytest.raises(PegboardError, match=message):
        read_suite(tmp_path)


def test_each_tool_gets_its_first_examples(tmp_path):
    (write_suite(tmp_path) / "examples.json").write_text('{"weather": ["one", "two", "three"]}')
    tools = read_suite(tmp_path, examples=2).tools
    assert [each.ask for tool in tools.values() for each in tool.examples] == ["one", "two"]


def test_a_larger_sample_extends_a_smaller_and_parts_share_no_dialogue():
    cases = [Case("q", (), number, dialogue=f"d{number // 4}") for number in range(80)]
    assert sample(cases, "all", 20)[:5] == sample(cases[::-1], "all", 5) != cases[:5]
    tune, test = ({case.dialogue for case in sample(cases, part, None)} for part in ("tune", "test"))
    assert tune and test and len(tune) + len(test) == 20


def test_a_chat_opens_with_cases_of_different_tools():
    cases = [Case("1", ("a",)), Case("2", ("a",)), Case("3", ()), Case("4", ("b",)), Case("5", ("c",))]
    assert [case.query for case in opening_cases(cases, 2)] == ["1", "4"]
