import pytest

from pegboard.core.retrieval.deprecation import is_deprecated
from pegboard.core.tools import Tool
from support.openapi import api, read


@pytest.mark.parametrize(
    ("description", "expected"),
    [
        ("DEPRECATED: list the crates.", True),
        ("List the crates. Deprecated, use find_crates.", True),
        ("List the crates (deprecated)", True),
        ("List the crates.\r\n\r\n**Deprecated**", True),
        ("List the crates. This endpoint has been deprecated since May.", True),
        ("List the crates. This tool is not deprecated.", False),
        ("List the deprecated crates.", False),
        ("List the crates. Deprecated crates come last.", False),
        ("Tell whether a crate is deprecated.", False),
    ],
)
def test_only_what_a_tool_says_of_itself_counts(description, expected):
    assert is_deprecated(Tool("p", "crates", description)) == expected


def test_an_operation_that_its_document_marks_is_deprecated():
    (tool,) = read(api({"/crates": {"get": {"summary": "List the crates", "deprecated": True}}}))[1]
    assert is_deprecated(tool)
