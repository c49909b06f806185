"""Which summaries are thrown away."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from proxy.planner.tiers import Allowance
from proxy.summaries.checks import fault_of
from proxy.summaries.jobs import texts_in

TRIP = (
    "[user] I fly to Lisbon with Marta on 3 May 2027 and return on 12 June. The booking is LX-4471.\n"
    "[assistant] The hotel costs 1,250 euros, or 4.5 times the flight."
)
GERMAN = "[user] Ich fliege am 3. Mai nach Lissabon und habe das Hotel gebucht, aber nicht den Zug."
CHINESE = "[user] 我想在北京找一家酒店，价格不要超过500元，电话是010-65128899。"


@pytest.mark.parametrize(
    ("source", "summary", "fault"),
    [
        (TRIP, "The user flies to Lisbon with Marta on May 3rd, 2027, under booking LX-4471.", None),
        (TRIP, "The Assistant said that Marta's hotel costs 1250 euros.", None),
        (TRIP, "The user flies to Lisbon on 12 May.", "new_value"),
        (TRIP, "The user flies to Lisbon on 3 May 2026.", "new_value"),
        (TRIP, "The user flies to Lisbon with Marta on Friday.", "new_value"),
        (TRIP, "The user flies to Lisbon with Maria.", "new_value"),
        (TRIP, "Maria flies to Lisbon with the user.", "new_value"),
        (TRIP, "The booking is LY-4471 and the hotel is in Lisbon.", "new_value"),
        (TRIP, "The booking is LX-447 and the hotel is in Lisbon.", "new_value"),
        (TRIP, "The hotel costs 45 times the flight.", "new_value"),
        (TRIP, "The hotel costs 250 euros.", "new_value"),
        (TRIP, "...", "empty"),
        (TRIP, "Error: the upstream service is overloaded.", "unrelated"),
        (TRIP, "El usuario vuela a Lisboa y vuelve pronto.", "unrelated"),
        (TRIP, "[user] And the return flight?", "not_a_summary"),
        (GERMAN, "Der Nutzer fliegt am 3. Mai nach Lissabon, das Hotel ist gebucht.", None),
        (GERMAN, "Der Nutzer fliegt am 4. Mai nach Lissabon, das Hotel ist gebucht.", "new_value"),
        (CHINESE, "用户想在北京找酒店，价格不超过500元。", None),
        (CHINESE, "用户想在北京找酒店，价格不超过600元。", "new_value"),
        (CHINESE, "The user wants a hotel for under 500 yuan.", "unrelated"),
    ],
)
def test_faults(source, summary, fault):
    assert fault_of(summary, source) == fault


def test_a_batch_is_read_from_a_code_fence():
    ranges = [Allowance(at, at + 1, 50) for at in range(3)]
    assert texts_in('```json\n{"A": "One\\nline.", "C": 7}\n```', ranges) == ["One line.", "", ""]


def test_echoed_tags_and_list_numbers_are_dropped():
    answer = "<folded_record>\n1. Oak was chosen.\n2. It costs 3. That is all.\n</folded_record>"
    assert texts_in(answer, [Allowance(0, 9, 50)]) == ["Oak was chosen. It costs 3. That is all."]


@given(st.text(st.characters(codec=None) | st.sampled_from('{}":A\\\0\ud83d 3')), st.sampled_from([1, 9]))
def test_any_answer_gives_text_that_can_be_stored(answer, length):
    (text,) = texts_in(answer, [Allowance(0, length, 50)])
    assert b"\0" not in text.encode()
    assert fault_of(text, TRIP) in (None, "empty", "unrelated", "new_value", "not_a_summary")
