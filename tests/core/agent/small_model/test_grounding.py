import pytest
from hypothesis import given
from hypothesis import strategies as st

from pegboard.core.agent.small_model.grounding import Sources, for_filling, ground
from pegboard.core.messages import Definition

TEXT, NUMBER, SWITCH = {"type": "string"}, {"type": "number"}, {"type": "boolean"}


def tool(required=(), **properties):
    schema = {"type": "object", "properties": properties, "required": list(required)}
    return Definition("p", "ship", "ship", "Ship a parcel.", schema)


@pytest.mark.parametrize(
    ("request_text", "value"),
    [
        ("ship it to oslo", "Oslo, Norway"),
        ("ship it to Edinbrugh", "Edinburgh"),
        ("ship it to NYC", "New York City"),
        ("ship it to Germany", "DE"),
        ("ship 1,250 of them", 1250),
        ("ship three", 3),
        ("ship it at 8% off", 0.08),
        ("ship it within 2 hours", 120),
        ("ship it tomorrow", "2031-01-02"),
        ("ship it in kilograms", "kg"),
        ("把包裹寄到北京", "北京"),
        ("ship it here", "."),
        ("ship nuts and bolts", ["nut", "bolt"]),
        ("ship it with a kind message", "Thinking of you, with love and best wishes from everyone"),
    ],
)
def test_a_required_value_may_be_reworded(request_text, value):
    assert ground({"it": value}, tool(["it"], it={}), Sources(request_text)).arguments == {"it": value}


@pytest.mark.parametrize("value", [None, "", "New York", "2031-01-02", 2, ["pears"], "jo@example.com"])
def test_a_required_value_from_nowhere_is_missing(value):
    grounded = ground({"it": value}, tool(["it"], it={}), Sources("please ship my parcel quickly"))
    assert (grounded.arguments, grounded.missing) == ({}, ["it"])


def test_a_value_may_come_from_earlier_in_the_chat():
    sources = Sources("ship that one", ["Your newest order is A-7731."])
    assert not ground({"order": "A-7731"}, tool(["order"], order=TEXT), sources).missing


PARCEL = tool(
    ["city"],
    city=TEXT,
    via=TEXT,
    weight=NUMBER,
    copies=NUMBER,
    insured=SWITCH,
    speed={"enum": ["express", "economy"]},
    pickup_date=TEXT,
)
EVERYTHING = {
    "city": "Oslo",
    "via": "Oslo",
    "weight": 2,
    "copies": 2,
    "insured": True,
    "speed": "express",
    "pickup_date": "2031-01-02",
}


@pytest.mark.parametrize(
    ("request_text", "kept"),
    [
        ("ship it to Oslo", []),
        ("ship 2 kg to Oslo", ["weight"]),
        ("ship it to Oslo by express, with insurance", ["insured", "speed"]),
        ("ship it to Oslo on Friday, economy", ["pickup_date"]),
    ],
)
def test_only_the_optional_values_that_were_given_stay(request_text, kept):
    assert list(ground(EVERYTHING, PARCEL, Sources(request_text)).arguments) == ["city", *kept]


def test_a_follow_up_keeps_the_options_of_the_last_call():
    arguments = {"city": "Rome", "speed": "express"}
    sources = Sources("and to Rome", last_call={"city": "Oslo", "speed": "express"})
    assert ground(arguments, PARCEL, sources).arguments == arguments


def test_a_guided_model_considers_the_options_that_the_request_may_hold():
    assert for_filling(PARCEL, "ship 2 kg by express").parameters["required"] == [
        *("city", "via", "weight", "copies", "speed")
    ]


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.just(10**400),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=4,
)


@given(st.dictionaries(st.sampled_from([*EVERYTHING, "unknown"]), VALUES), st.text(), st.booleans())
def test_any_call_only_loses_arguments(arguments, request_text, answering):
    grounded = ground(arguments, PARCEL, Sources(request_text, answering=answering))
    assert all(arguments[name] is value for name, value in grounded.arguments.items())
    assert ("city" in grounded.arguments) != bool(grounded.missing)


@pytest.mark.parametrize(("request_text", "kept"), [("ship by region", False), ("ship to the north", True)])
def test_an_optional_choice_needs_the_word_that_sets_it_apart(request_text, kept):
    definition = tool(only={"enum": ["region = North", "region = South", "size = Large"]})
    assert bool(ground({"only": "region = North"}, definition, Sources(request_text)).arguments) is kept


def test_the_working_folder_fills_only_a_required_value():
    sources, given = Sources("ship what is here", notes=["Working folder: /srv/depot"]), {"it": "/srv/depot"}
    assert ground(given, tool(["it"], it=TEXT), sources).arguments == given
    assert ground(given, tool(it=TEXT), sources).arguments == {}


@pytest.mark.parametrize(("request_text", "missing"), [("ship from Oslo", ["to"]), ("Oslo to Oslo", [])])
def test_a_value_that_was_said_once_fills_one_parameter(request_text, missing):
    definition = tool(["start", "to"], start=TEXT, to=TEXT)
    assert ground({"start": "Oslo", "to": "Oslo"}, definition, Sources(request_text)).missing == missing


def test_a_required_value_with_one_choice_cannot_be_null():
    definition = tool(["rows", "city"], rows={"enum": ["query#1"]}, city=TEXT)
    schemas = for_filling(definition, "ship them").parameters["properties"]
    assert schemas == {"rows": {"enum": ["query#1"]}, "city": {"anyOf": [TEXT, {"type": "null"}]}}
