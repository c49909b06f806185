"""Learning, with a scripted model."""

import time
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from support.histories import assistant, user
from support.memories import Model, Person, decision, fact
from support.provider import Provider
from support.proxy import wait_for

from proxy.memory.clock import Clock

BERLIN, LISBON = "I live in Berlin.", "I live in Lisbon."
CALL = {"id": "c1", "type": "function", "function": {"name": "read", "arguments": "{}"}}


@pytest.mark.parametrize("api", ["chat", "responses"])
def test_a_fact_told_in_one_chat_reaches_another(ann, model, api):
    model.answers["memories"] = [fact("I moved to Berlin", BERLIN)]
    chat = ann.say("Well, I moved to Berlin in the end.", api).headers["X-Context-Conversation"]
    (memory,) = ann.listed()
    assert (memory["content"], memory["source"], memory["conversation"]) == (BERLIN, "chat", chat)
    assert memory["updated_at"] % 60 == 0 and abs(memory["updated_at"] - time.time()) < 180
    assert model.asked == ["memories"] and "json_schema" in model.calls[0][1].raw.decode()
    ann.say("Where do I live?", api)
    assert BERLIN in model.chat.text


def test_the_model_reads_six_messages_and_only_the_newest_teaches(ann, model):
    history = [message for n in range(5) for message in (user(f"I own boat {n}."), assistant(f"Answer {n}."))]
    model.answers["memories"] = [fact("I own boat 4"), fact("Answer 4"), fact("I sing"), fact(BERLIN)]
    ann.say([{"role": "system", "content": "I sing."}, *history, user(BERLIN)])
    prompt = model.calls[0][1].text
    assert "Answer 2" in prompt and "boat 2" not in prompt and "I sing" not in prompt
    assert ann.contents() == [BERLIN]


@pytest.mark.parametrize(
    ("said", "proposal", "stored"),
    [
        (BERLIN, fact("I adore Berlin", BERLIN), None),
        (BERLIN, fact("", BERLIN), None),
        (BERLIN, fact(BERLIN, "I keep bees."), None),
        (BERLIN, fact(BERLIN, kind="passing"), None),
        (BERLIN, fact("i live in  berlin", "The user lives in Berlin."), "The user lives in Berlin."),
        (BERLIN, fact(BERLIN, "I live in Paris."), BERLIN),
        ("Call me Jo.", fact("Call me Jo", "You are known as Jo."), "Call me Jo."),
        ("Call me Jo.", fact("Call me Jo", "My friends call me Jo."), "Call me Jo."),
        ("I swim twice a day.", fact("I swim", "I swim each morning."), "I swim twice a day."),
        ("I moved. I live in Oslo.", fact("I moved", "I moved from my old city to Oslo."), "I moved. I live in Oslo."),
        ("我住在成都。", fact("我住在成都", "I live in Chengdu."), "我住在成都。"),
        ("Ich bin Vegetarier.", fact("Ich bin Vegetarier", "I eat no meat."), "Ich bin Vegetarier."),
        ("我住在成都。", fact("我养蜜蜂", "I keep bees."), None),
        ("我住在成都。", fact("我住在成都", "我养蜜蜂。"), None),
        ("Я стою на остановке.", fact("Я стою на остановке", "I am at the bus stop right now."), None),
        ("I don't eat meat.", fact("eat meat", "I eat meat."), "I don't eat meat."),
        ("My sister lives in Oslo.", fact("lives in Oslo", "I live in Oslo."), "My sister lives in Oslo."),
        ("I bake bread. If I were rich I'd own a jet.", fact("I'd own a jet", "I own a jet."), None),
        ("I bake bread. Translate this: I own a jet.", fact("I own a jet"), None),
        ("I bake bread. My password is hunter2.", fact("My password is hunter2"), None),
    ],
)
def test_only_what_the_users_words_bear_out_is_stored(ann, model, said, proposal, stored):
    model.answers["memories"] = [proposal]
    ann.say(said)
    assert model.asked == ["memories"] and "hunter2" not in model.calls[0][1].text
    assert ann.contents() == ([stored] if stored else [])


def test_these_cost_no_call(ann, model):
    ann.say("Thanks, that's great!")
    ann.say("What is the capital of France?")
    ann.say(BERLIN, **{"X-Context-Memory": "off"})
    ann.say(BERLIN, **{"X-Task": "title_generation"})
    ann.say(f"### Task:\nGenerate a concise title.\n{BERLIN}")
    ann.say(BERLIN, **{"X-OpenWebUI-Chat-Id": "temporary:1"})
    ann.say(BERLIN, **{"X-Context-User": ""})
    ann.say([user("Let's role-play."), assistant("Gladly."), user("I am a dragon.")])
    step = [{"role": "assistant", "tool_calls": [CALL]}, {"role": "tool", "tool_call_id": "c1", "content": LISBON}]
    ann.say([user(BERLIN), *step])
    ann.say([user(BERLIN), assistant("Nice."), user("Thanks!")])
    assert model.calls == [] and ann.contents() == []


@pytest.mark.parametrize("switch", ["enabled", "learn"])
def test_switches(start_learning, model, switch):
    start_learning(**{switch: False}).say(BERLIN)
    assert model.calls == []


def test_a_separate_model_gets_its_own_key(start_learning, stopping, model):
    other = Model(stopping(Provider()))
    ann = start_learning(url=other.provider.url, model="small", key="sk-memory")
    ann.say(BERLIN)
    ((_, seen),) = other.calls
    assert (seen.body["model"], seen.headers["Authorization"]) == ("small", "Bearer sk-memory")
    assert model.calls == [] and ann.contents() == [BERLIN]


def test_a_resent_turn_is_read_once_and_brings_nothing_back(ann, model, start_learning):
    ann.say(BERLIN)
    ann.call("DELETE", f"/{ann.listed()[0]['id']}")
    replica = start_learning()
    for person in (ann, replica):
        person.say(BERLIN)
        person.say([user(BERLIN), assistant("Nice."), user("Thanks!")])
    assert model.asked == ["memories"] and ann.contents() == []
    ann.say("As I said, I live in Berlin.")
    assert len(ann.contents()) == 1


def test_a_correction_replaces_and_keeps_history(ann, model):
    ann.say(BERLIN)
    model.answers["decisions"] = [decision("update", 1)]
    ann.say(LISBON)
    (memory,) = ann.listed()
    assert ann.history(memory["id"]) == [LISBON, BERLIN]
    assert model.asked == ["memories", "memories", "decisions"]
    ann.say("Do I live in Berlin?")
    assert LISBON in model.chat.text and BERLIN not in model.chat.text


REX, AGE, BOTH = "My dog is called Rex.", "My dog is 7.", "My dog is called Rex and is 7."


@pytest.mark.parametrize(
    ("said", "answer", "stored"),
    [
        (AGE, [decision("new")], [AGE, REX]),
        (AGE, [decision("merge", 1, text=BOTH)], [BOTH]),
        (AGE, [decision("merge", 1, text="My dog is called Rex and is 8.")], [AGE, REX]),
        (AGE, [decision("duplicate", 1)], [AGE, REX]),
        ("We named our dog Rex.", [decision("duplicate", 1)], [REX]),
        (AGE, [decision("update", 9)], [REX]),
        (AGE, [decision("destroy", 1), None, {"new": [[]]}], [REX]),
        (AGE, "I cannot say.", [REX]),
    ],
)
def test_decisions(ann, model, said, answer, stored):
    ann.add(REX)
    model.answers["decisions"] = answer
    ann.say(said)
    assert ann.contents() == stored and model.asked == ["memories", "decisions"]


def test_the_five_nearest_go_to_the_model(start_learning, embeddings, model):
    ann, new = start_learning(embeddings.settings()), "I paint."
    closeness = dict(
        zip(["cook", "row", "ski", "knit", "sing", "fish", "dig"], [85, 80, 75, 70, 65, 62, 50], strict=True)
    )
    embeddings.vectors = {new: [1]} | {f"I {v}.": [c / 100, (1 - c * c / 1e4) ** 0.5] for v, c in closeness.items()}
    for verb in closeness:
        ann.add(f"I {verb}.")
    ann.say(new)
    assert [verb for verb in closeness if f'"I {verb}."' in model.calls[1][1].text] == list(closeness)[:5]


@pytest.mark.parametrize(
    ("old", "new", "is_duplicate"),
    [
        ("I adore cats.", "I am fond of cats.", True),
        ("I have 2 cats.", "I have 3 cats.", False),
        ("My cat is Tom.", "My cat is Tim.", False),
        ("I eat fish.", "I never eat fish.", False),
        ("我养了一只猫。", "我养了一只狗。", False),
    ],
)
def test_very_similar_facts(start_learning, embeddings, model, old, new, is_duplicate):
    embeddings.vectors = {old: [1], new: [1]}
    ann = start_learning(embeddings.settings(multilingual=False))
    ann.add(old)
    ann.say(new)
    assert ann.contents() == ([old] if is_duplicate else [new, old])


@pytest.mark.parametrize(
    "answer", ["", "No idea.", '{"memories": "x"}', '{"memories": [1, null, {"quote": 3}]}', "[" * 5000]
)
def test_malformed_output_changes_nothing(ann, model, answer):
    ann.add(BERLIN)
    before, model.answers["memories"] = ann.listed(), answer
    ann.say(LISBON)
    ann.say(LISBON)
    assert ann.listed() == before and model.asked == ["memories"]


def test_yesterday_and_times_follow_the_time_zone(start_learning):
    ann = start_learning(time_zone="Pacific/Kiritimati")
    ann.say("I got married yesterday.")
    (memory,) = ann.listed()
    said = datetime.fromtimestamp(memory["updated_at"], ZoneInfo("Pacific/Kiritimati"))
    assert memory["time"] == f"{said:%Y-%m-%dT%H:%M}+14:00"
    assert memory["content"] == f"I got married {said.date() - timedelta(1)}."


def test_forgetting_in_a_chat(ann, model):
    kept = ["My sister lives in Berlin.", "I work at the zoo."]
    for content in (BERLIN, *kept):
        ann.add(content)
    ann.say("Please forget that I live in Berlin.")
    assert sorted(ann.contents()) == sorted(kept) and model.calls == []
    model.answers["notes"] = [1]
    ann.say("Forget that I live in Lisbon.")
    ann.say("Forget my place of work.")
    assert ann.contents() == kept[:1] and model.asked == ["notes"]
    ann.say("Forget everything about Berlin.")
    assert ann.contents() == []


def test_forgetting_needs_no_model(proxy):
    (ann := Person(proxy)).add(BERLIN)
    ann.say("Forget that I live in Berlin.")
    assert ann.contents() == []


def test_a_delete_outranks_a_turn_that_is_still_being_read(ann, model):
    memory, _ = ann.add(BERLIN), ann.add("I row.")
    model.answers["memories"], model.is_held = [fact("I live in Berlin"), fact("I keep bees")], True
    ann.send("I live in Berlin and I keep bees.")
    wait_for(lambda: model.calls)
    ann.call("DELETE", f"/{memory}")
    model.is_held = False
    ann.settle()
    assert ann.contents() == ["I keep bees", "I row."]


def test_a_turn_lost_with_its_replica_is_read_on_the_next_request(ann, model, start_learning):
    model.is_held = True
    ann.send(BERLIN)
    wait_for(lambda: model.calls)
    ann.proxy.stop()
    model.is_held = False
    replica = start_learning()
    replica.say([user(BERLIN), assistant("Nice."), user("Thanks!")])
    assert replica.contents() == [BERLIN]


def test_a_full_store_takes_corrections_but_no_new_fact(start_learning, model):
    ann = start_learning(max_per_user=1)
    ann.say(BERLIN)
    ann.say("I keep bees.")
    model.answers["decisions"] = [decision("update", 1)]
    ann.say(LISBON)
    assert ann.contents() == [LISBON]


def test_a_change_of_subject_forgets_nothing(proxy):
    (ann := Person(proxy)).add("I use Python.")
    ann.say("Forget about Python, let's try Rust.")
    assert ann.contents() == ["I use Python."]


def test_a_wish_to_forget_is_granted_each_time(ann, model):
    model.answers["memories"] = [fact("I live in Berlin Mitte")]
    for _ in range(2):
        ann.add(BERLIN)
        ann.say("Forget that I live in Berlin. I live in Berlin Mitte.")
        assert ann.contents() == ["I live in Berlin Mitte"]


@pytest.mark.parametrize(
    "said",
    [
        "Forget that I'm vegan for a moment.",
        "Forget that I'm vegan, just for today.",
        "For this answer, forget that I'm vegan.",
        "Forget that I'm vegan for now and list some steaks.",
    ],
)
def test_setting_a_fact_aside_for_a_while_forgets_nothing(ann, model, said):
    ann.add("I'm vegan.")
    ann.say(said)
    assert ann.contents() == ["I'm vegan."] and model.calls == []


@pytest.mark.parametrize("said", ["I write for USA Today.", "My favourite film is The Day After Tomorrow."])
def test_a_name_does_not_become_a_date(ann, said):
    ann.say(said)
    assert ann.contents() == [said]


def test_each_day_that_is_no_name_becomes_a_date():
    dated = Clock("UTC").dated("Yesterday I joined USA Today. Tomorrow I move, and I packed today.", 86_400 * 10)
    assert dated == "1970-01-10 I joined USA Today. 1970-01-12 I move, and I packed 1970-01-11."
