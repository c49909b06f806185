import pytest
from support.usage import sample

from proxy.usage.branches import branches_of


def branches(*requests):
    """A request is its messages, a letter to each, and perhaps a colon and its model."""
    turns = []
    for at, request in enumerate(requests, 1):
        messages, _, model = request.partition(":")
        turns.append(sample("owner", at=at, model=model, messages=len(messages), trail=tuple(map(ord, messages[-8:]))))
    return [[requests[turn.at - 1] for turn in branch] for branch in branches_of(turns[::-1])]


@pytest.mark.parametrize(
    "requests",
    [
        pytest.param(["a", "abc", "abcde"], id="plain turns"),
        pytest.param(["a", "abc", "abc", "abcde"], id="a regenerated reply"),
        pytest.param(["A", "abC", "abcdE"], id="documents added to the newest message only"),
        pytest.param(["a", "abcdefghijklmnop", "abcdefghijklmnopqr"], id="many parallel tool results"),
        pytest.param(["a:small", "abc:large", "abcde:small"], id="changes of model"),
        pytest.param(["", ""], id="no messages"),
    ],
)
def test_one_line_of_talk_is_one_branch(requests):
    assert branches(*requests) == [requests]


def test_an_edit_far_back_leaves_the_old_branch_whole():
    assert branches("a", "abc", "abcde", "abX", "abXyz") == [["a", "abX", "abXyz"], ["a", "abc", "abcde"]]


def test_two_chats_that_open_alike_stay_apart():
    assert branches("a", "abc", "aXY", "abcde", "aXYZW") == [["a", "aXY", "aXYZW"], ["a", "abc", "abcde"]]


def test_a_history_that_the_client_compacted_is_a_new_branch():
    assert branches("abcde", "abcdefg", "Sg", "Sghi") == [["Sg", "Sghi"], ["abcde", "abcdefg"]]
