"""Merging old, related memories, and undoing that."""

import pytest
from support.memories import decision

PARTS = ["I own a Fender guitar.", "I own 2 Gibson guitars.", "I own a Yamaha guitar."]
SUMMARY = "I own a Fender guitar, 2 Gibson guitars and a Yamaha guitar."
OTHERS = [f"I {verb}." for verb in ("cook", "row", "ski", "knit", "sing", "fish")]
TENTH = "I keep bees."


@pytest.fixture
def nine_then_one(start_learning, embeddings, model):
    def run(summary=SUMMARY, others=OTHERS, **settings):
        embeddings.vectors = {part: [2, *(float(n == at) for n in range(3))] for at, part in enumerate(PARTS)}
        embeddings.vectors |= {text: text[2:] for text in (*OTHERS, TENTH)}
        model.answers["summaries"] = [{"group": 1, "text": summary}]
        ann = start_learning(embeddings.settings(), **{"merge_age_days": 0} | settings)
        ann.ids = [ann.add(content) for content in (*PARTS, *others)]
        ann.say(TENTH)
        return ann

    return run


def about_guitars(ann):
    return sorted(content for content in ann.contents() if "guitar" in content)


def test_a_cluster_becomes_one_summary_that_can_be_undone(nine_then_one, model):
    ann = nine_then_one()
    assert about_guitars(ann) == [SUMMARY] and model.asked == ["memories", "summaries"]
    ann.say("Which guitars do I own?")
    assert SUMMARY in model.chat.text and PARTS[0] not in model.chat.text
    summary = ann.listed()[0]
    assert summary["source"] == "merge"
    assert [each["content"] for each in ann.call("GET", f"/{summary['id']}/history").json()["originals"]] == PARTS
    assert [each["content"] for each in ann.call("POST", f"/{summary['id']}/restore").json()["data"]] == PARTS
    for number in range(10):
        ann.add(f"Shelf {number}", standing=True)
    ann.say("I paint.")
    assert about_guitars(ann) == sorted(PARTS) and model.asked.count("summaries") == 1


@pytest.mark.parametrize(
    "change",
    [
        {"others": OTHERS[1:]},
        {"merge_age_days": 3},
        {"merge_size": 4},
        {"merge_similarity": 0.85},
        {"summary": "I own Fender, Gibson and Yamaha guitars."},
        {"summary": "I own a Fender guitar and 2 Gibson guitars."},
        {"summary": SUMMARY + " I got them in 1999."},
    ],
)
def test_no_merge(nine_then_one, change):
    assert about_guitars(nine_then_one(**change)) == sorted(PARTS)


def test_deleting_an_original_takes_it_out_of_the_summary(nine_then_one, model):
    ann = nine_then_one()
    ann.call("DELETE", f"/{ann.ids[0]}").raise_for_status()
    ann.say("Which guitars do I own?")
    assert about_guitars(ann) == sorted(PARTS[1:]) and "Fender" not in model.chat.text


def test_forgetting_one_fact_of_a_summary_keeps_the_others(nine_then_one):
    ann = nine_then_one()
    ann.say("Forget that I own a Fender guitar.")
    assert about_guitars(ann) == sorted(PARTS[1:])


def test_correcting_one_fact_of_a_summary_keeps_the_others(nine_then_one, model):
    ann = nine_then_one(neighbours=1)
    model.answers["decisions"] = [decision("update", 1)]
    ann.say("I own 3 Gibson guitars.")
    assert about_guitars(ann) == sorted([PARTS[0], "I own 3 Gibson guitars.", PARTS[2]])


@pytest.mark.parametrize(("method", "left"), [("DELETE", []), ("PATCH", ["I sold each guitar."])])
def test_a_summary_takes_its_originals_with_it(nine_then_one, method, left):
    ann = nine_then_one()
    ann.call(method, f"/{ann.listed()[0]['id']}", {"content": "I sold each guitar."}).raise_for_status()
    assert about_guitars(ann) == left and ann.call("GET", f"/{ann.ids[0]}").status_code == 404


def test_a_summary_can_be_cut_down_to_one_of_its_originals(nine_then_one):
    ann = nine_then_one()
    summary = ann.listed()[0]["id"]
    ann.call("PATCH", f"/{summary}", {"content": PARTS[0]}).raise_for_status()
    assert about_guitars(ann) == [PARTS[0]] and ann.history(summary)[:2] == [PARTS[0], SUMMARY]


def test_an_original_can_take_the_words_of_its_summary(nine_then_one):
    ann = nine_then_one()
    ann.call("PATCH", f"/{ann.ids[0]}", {"content": SUMMARY}).raise_for_status()
    assert about_guitars(ann) == sorted([SUMMARY, *PARTS[1:]])
