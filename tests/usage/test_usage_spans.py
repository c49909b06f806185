from hypothesis import given
from hypothesis import strategies as st

from proxy.conversation.history import Conversation
from proxy.conversation.items import Item, Kind
from proxy.conversation.layout import Block, Excerpt, Fold
from proxy.store.usage_sample import INDEXED, SUMMARISED, WHOLE
from proxy.usage.measure import spans_of


@given(st.lists(st.tuples(st.integers(1, 4), st.booleans()), max_size=5), st.integers(1, 4), st.data())
def test_each_message_is_in_a_span_of_its_own_fate(ranges, tail, data):
    fates, blocks = [], []
    for size, summarised in ranges:
        blocks.append(Block(len(fates), len(fates) + size, summarised))
        fates += [SUMMARISED if summarised else INDEXED] * size
    cut, fates = len(fates), [*fates, *[WHOLE] * tail]
    singled_out = data.draw(st.sets(st.integers(0, len(fates) - 1), max_size=3))
    for position in singled_out:
        fates[position] = WHOLE if position < cut else SUMMARISED
    carried = tuple(position for position in singled_out if position < cut)
    clips = tuple(Excerpt(position, "", 1, (), 0) for position in singled_out if position >= cut)
    fold = Fold(len(fates), 1000, Excerpt(cut, "", 1, (), 0), tuple(blocks), cut, carried, clips, False)

    spans = spans_of(Conversation([Item(Kind.USER, b"", tokens=10) for _ in fates]), fold)

    assert [kind for kind, messages, _ in spans for _ in range(messages)] == fates
    assert all(tokens == 10 * messages for _, messages, tokens in spans)
    assert all(spans[at][0] != spans[at - 1][0] for at in range(1, len(spans)))
