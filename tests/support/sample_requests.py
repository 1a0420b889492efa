"""The right reply to each of the self-test's requests."""

import tomllib

from pegboard.core.config import PACKAGE
from support.scripted import call

CASES = tomllib.loads((PACKAGE / "core/calibration/self_test.toml").read_text("utf-8"))["cases"]


def case_in(prompt):
    return next((each for each in CASES if each["query"] in prompt), None)


def right_reply(prompt, calling=call, otherwise="Gladly."):
    if "tool" not in (case := case_in(prompt) or {}):
        return otherwise
    return calling(case["tool"], **{name: values[0] for name, values in case["arguments"].items()})
