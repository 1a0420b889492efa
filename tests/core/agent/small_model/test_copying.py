import pytest

from pegboard.core.agent.small_model.copying import GIVEN_NATS, SHOWN_NATS, CopyPrior
from pegboard.core.formats.definitions import example_words
from pegboard.core.messages import Definition
from pegboard.core.tools import Example


@pytest.mark.parametrize(
    ("call", "nats"),
    [
        (b'weather(city="Os', GIVEN_NATS),
        (b'{"city": "Li', -SHOWN_NATS),
        (b"<parameter=city>\nOslo", GIVEN_NATS),
        (b'weather(city="Oslo, Lima', -SHOWN_NATS),
        (b'weather(city="Near Oslo', 0),
        (b'weather(city="Bergen', 0),
        (b'weather(city="Oslav', -SHOWN_NATS),
        (b'weather(city="Peru', GIVEN_NATS),
    ],
)
def test_a_value_is_steered_to_the_request_and_away_from_the_example(call, nats):
    assert CopyPrior(["oslo", "peru"], ["lima", "peru"]).nats(call) == nats


def test_the_form_that_examples_share_is_not_held_against_a_value():
    examples = (
        Example("select pears", {"sql": "SELECT pears", "mode": "select"}),
        Example("count plums quickly", {"sql": "SELECT total(plums)", "mode": "quickly"}),
    )
    schema = {"properties": {"sql": {"type": "string"}, "mode": {"enum": ["select", "quickly"]}}}
    assert example_words(Definition("p", "q", "q", "", schema, examples)) == ["pears", "plums"]
