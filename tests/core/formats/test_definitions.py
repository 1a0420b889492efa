from pegboard.core.formats.definitions import signature
from pegboard.core.messages import Definition

PROPERTIES = {
    "town": {"type": "string", "description": "The town to go to."},
    "day": {"type": "string", "description": "The day, in the format DD.MM."},
    "q": {"type": "string", "description": "A passenger's name."},
    "wait": {"type": "integer", "description": "The longest wait, in minutes."},
    "seat": {"enum": ["aisle", "window"], "description": "Where to sit."},
}
TRIP = Definition("p", "trip", "trip", "Book a trip. It cannot be refunded.", {"properties": PROPERTIES})


def noted(text):
    return [line[2:].partition(":")[0] for line in text.splitlines()[1:]]


def test_a_signature_has_every_note():
    assert noted(signature(TRIP)) == list(PROPERTIES)
    assert "refunded" in signature(TRIP)


def test_a_terse_one_keeps_the_notes_that_say_more_than_the_name():
    terse = signature(TRIP, terse=True)
    assert noted(terse) == ["day", "q", "wait"]
    assert terse.splitlines()[0].endswith('seat?: "aisle"|"window"): Book a trip.')
