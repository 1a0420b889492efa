from support.openapi import api, read


def tool_with(name, summary="", **document):
    return read(api({"/a": {"post": {"operationId": name, "summary": summary}}}) | document)[1][0]


def test_the_words_of_a_name_bring_everyday_ones():
    assert {"photo", "picture"} <= set(tool_with("destroyAvatars").tags)


def test_the_summary_stands_in_for_a_name_that_says_nothing():
    assert {"photo", "picture"} <= set(tool_with("op17", "Removes an avatar. No refund.").tags)
    assert "money back" not in tool_with("op17", "Removes an avatar. No refund.").tags


def test_the_service_is_named_without_filler():
    assert tool_with("bake", info={"title": "Bakery API."}).description == "Bakery: Bake."
