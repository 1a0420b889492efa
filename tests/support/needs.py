"""What a test needs, read from the words in its code, its fixtures and the helpers that they call.

A wrong guess is safe: a needless mark only leaves a test to `make test`, and the guard in `tiers.py`
names a missing one, which the test can then carry itself.
"""

import functools
import inspect
from pathlib import Path
from types import CodeType

TESTS = Path(__file__).parents[1]
MARKS = {
    "embedder": "loads the real embedder",
    "model": "loads a chat model, and perhaps the embedder",
    "servers": "starts Node, llama-server or a reference MCP server",
}
_SIGNS = {
    "embedder": {"Assistant", "Embedder", "embedding_model", "script_the_model", "make_app"},
    "model": {"tiny_models", "worker_of", "benchmarks"},
    "servers": {"LLAMA_SERVER", ".servers"},
}
_REAL_MODELS = {"smollm2-135m", "smollm2-360m"}


def needs_of(item):
    fixtures = [definitions[-1].func for definitions in item._fixtureinfo.name2fixturedefs.values()]
    parameters = list(item.callspec.params.values()) if hasattr(item, "callspec") else []
    words = _words_in([item.function, fixtures, parameters], set())
    needs = {mark for mark, signs in _SIGNS.items() if words & signs}
    if words & _REAL_MODELS and "script_the_model" not in words:
        needs.add("model")
    if "PEGBOARD_MODELS" in words:  # the test brings its own models
        needs &= {"servers"}
    return needs | {mark for mark in MARKS if item.get_closest_marker(mark)}


def _words_in(thing, seen):
    if isinstance(thing, str):
        return {thing}
    if isinstance(thing, list | tuple):
        return set().union(*(_words_in(each, seen) for each in thing))
    if isinstance(thing, dict):
        return _words_in(list(thing.values()), seen)
    if inspect.isclass(thing):
        return _words_in(list(filter(inspect.isfunction, vars(thing).values())), seen)
    if not inspect.isfunction(thing) or (function := inspect.unwrap(thing)) in seen:
        return set()
    seen.add(function)
    words = _own_words(function.__code__)
    return words | _words_in([function.__globals__.get(word) for word in words], seen)


@functools.cache
def _own_words(code):
    if not code.co_filename.startswith(str(TESTS)):  # the product's code names everything
        return set()
    inner = [_own_words(each) for each in code.co_consts if isinstance(each, CodeType)]
    return set(code.co_names).union(_words_in(code.co_consts, set()), *inner)
