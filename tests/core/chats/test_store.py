import apsw
import pytest

from pegboard.core.chats.store import ChatStore
from pegboard.core.errors import StoreError
from pegboard.core.messages import Call, Definition, Reply, Result, User

CALL = Call("clock", "now", "now", {"place": "Oslo"})
TURN = [
    User(
        "time in Oslo?", "piped", (Definition("clock", "now", "now", "Tell the time.", {"properties": {}}),)
    ),
    Reply(calls=(CALL,)),
    Result(CALL, True, "14:05"),
    Reply("It is 14:05."),
]


def test_messages_come_back_as_they_went_in(tmp_path):
    store = ChatStore(tmp_path / "chats.sqlite")
    assert store.latest() is None
    for message in TURN:
        store.add("first", message)
    store.add("second", User("hello"))
    other = ChatStore(tmp_path / "chats.sqlite")
    assert other.latest() == "second"
    assert list(other.messages("first").values()) == TURN


@pytest.mark.parametrize("word", ["oslo", '"', "AND", "a-b", "*"])
def test_any_word_can_be_searched_and_removed_messages_are_not_found(word):
    store = ChatStore(None)
    numbers = [store.add("chat", message) for message in TURN]
    found = store.search([word], "chat", before=99, others=False, limit=5)
    assert [passage.message_id for passage in found] == (numbers[:1] if word == "oslo" else [])
    store.remove(numbers)
    assert store.search([word], "chat", before=99, others=True, limit=5) == []


def test_a_store_from_a_newer_version_is_refused_untouched(tmp_path):
    path = tmp_path / "chats.sqlite"
    apsw.Connection(str(path)).execute("CREATE TABLE future (x); PRAGMA user_version = 99")
    before = path.read_bytes()
    with pytest.raises(StoreError, match="newer version"):
        ChatStore(path)
    assert path.read_bytes() == before


def test_a_damaged_store_is_named_and_left_alone(tmp_path):
    path = tmp_path / "chats.sqlite"
    path.write_bytes(b"not a database" * 100)
    with pytest.raises(StoreError, match="damaged"):
        ChatStore(path)
    assert path.read_bytes() == b"not a database" * 100
