from datetime import UTC, date, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pegboard.core.dates import day_of, period_in, period_of, time_of

TODAY = date(2024, 3, 13)  # a Wednesday


@pytest.mark.parametrize(
    ("words", "first", "last"),
    [
        ("yesterday", "2024-03-12", "2024-03-12"),
        ("Last week", "2024-03-04", "2024-03-10"),
        ("in the past two weeks", "2024-02-29", "2024-03-13"),
        ("past month", "2024-02-14", "2024-03-13"),
        ("last month", "2024-02-01", "2024-02-29"),
        ("November", "2023-11-01", "2023-11-30"),
        ("since Monday", "2024-03-11", "2024-03-13"),
        ("since 3 days ago", "2024-03-10", "2024-03-13"),
        ("two weeks ago", "2024-02-26", "2024-03-03"),
        ("Q4", "2023-10-01", "2023-12-31"),
        ("2022", "2022-01-01", "2022-12-31"),
        ("from 2024-01-05 to Feb 2", "2024-01-05", "2024-02-02"),
    ],
)
def test_periods(words, first, last):
    assert tuple(map(str, period_of(words, TODAY))) == (first, last)


@given(
    st.lists(
        st.sampled_from(["since", "last", "0", "99999999999", "years", "to", "May", "-", "31"]), max_size=5
    )
)
def test_any_words_give_dates_or_nothing(words):
    span = period_of(" ".join(words), TODAY)
    assert span is None or [type(day) for day in span] == [date, date]


@pytest.mark.parametrize(
    "phrase",
    [
        "past 3 days",
        "last two weeks",
        "this month",
        "yesterday",
        "Q1 of 2023",
        "in May",
        "since 2022",
        "for 2021",
    ],
)
def test_a_phrase_means_the_same_alone_and_in_a_request(phrase):
    assert period_in(f"show the sales {phrase}, please", TODAY) == period_of(phrase, TODAY) is not None


@pytest.mark.parametrize(
    "phrase", ["last Wednesday", "3 days ago", "last Christmas", "2020-02-29", "25/12/2023"]
)
def test_a_day_is_the_same_as_its_period(phrase):
    assert period_of(phrase, TODAY) == (day_of(phrase, TODAY),) * 2


@pytest.mark.parametrize(
    ("phrase", "day"),
    [
        ("Wednesday", "2024-03-20"),
        ("last Wednesday", "2024-03-06"),
        ("in a month", "2024-04-13"),
        ("the 13th of March", "2024-03-13"),
        ("March 12", "2025-03-12"),
        ("29 February", "2028-02-29"),
        ("New Year’s Eve", "2024-12-31"),
    ],
)
def test_a_day_lies_ahead_unless_the_phrase_looks_back(phrase, day):
    assert str(day_of(phrase, TODAY)) == day


@pytest.mark.parametrize("phrase", ["", "5pm", "the 15th", "01/02/2023", "2024-02-30", "May to June to July"])
def test_what_is_not_wholly_understood_is_refused(phrase):
    assert (period_of(phrase, TODAY), day_of(phrase, TODAY)) == (None, None)


@pytest.mark.parametrize(
    ("phrase", "read"),
    [
        ("at 9", "13 09:00"),
        ("noon tomorrow", "14 12:00"),
        ("May 2 3pm", "02 15:00"),
        ("9 in the evening", None),
    ],
)
def test_times(phrase, read):
    found = time_of(phrase, datetime(2024, 3, 13, 7, 45, tzinfo=UTC))
    assert (found and f"{found:%d %H:%M}") == read


def test_how_long_something_lasts_is_no_period():
    assert period_in("will the stock last a week?", TODAY) is None
