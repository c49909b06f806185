"""What counts as the user's own words about themselves, before any model sees them."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from proxy.memory.asking import listed
from proxy.memory.clock import Clock
from proxy.memory.speech import own_words, speech_in
from proxy.text.secrets import holds_secret
from proxy.text.wording import differ


def speech(text, **options):
    return speech_in(own_words(text, 2000), **options)


@pytest.mark.parametrize(
    ("text", "statements"),
    [
        ("I live in Lisbon.", ["I live in Lisbon."]),
        ("I'm vegan, what should I cook?", ["I'm vegan"]),
        ("Suggest a snack because I'm allergic to nuts", ["because I'm allergic to nuts"]),
        ("I have a dog. He is called Rex.", ["I have a dog.", "He is called Rex."]),
        ("From now on, write in British English.", ["From now on, write in British English."]),
        ("I just adopted a dog.", ["I just adopted a dog."]),
        ("Call me Sam.", ["Call me Sam."]),
        ("Don't forget that I am diabetic.", ["Don't forget that I am diabetic."]),
        ("I use Bitwarden as my password manager.", ["I use Bitwarden as my password manager."]),
        ("I'm a nurse. Summarise this:\nI am a pilot and I own a yacht.", ["I'm a nurse."]),
        ("I code in Go.\n```\n// I am a teapot\n```", ["I code in Go."]),
        (
            "### Task:\nRespond.\n<context><source>I am a king.</context> I rule.</source></context>\nI teach.",
            ["I teach."],
        ),
        ("Vivo en Madrid.", ["Vivo en Madrid."]),
        ("Ich wohne in Köln.", ["Ich wohne in Köln."]),
        ("我对花生过敏。", ["我对花生过敏。"]),
        ("Я работаю врачом.", ["Я работаю врачом."]),
    ],
)
def test_statements_are_found(text, statements):
    assert list(speech(text).statements) == statements


@pytest.mark.parametrize(
    "text",
    [
        *("Hi!", "Thanks, that's great.", "ok", "I see, thank you", "Danke!", "谢谢你", "Спасибо большое!", "👍"),
        *("What is the capital of France?", "Am I allergic to peanuts?", "how do i boil an egg", "Wo wohne ich?"),
        *("Write a poem about the sea.", "Tell me a joke", "I need a regex for dates.", "I'm so tired"),
        *("Say hello", "Describe a sunset.", "Convert 3 miles to km."),
        *("My tea has gone cold again.", "I'm at the airport.", "I tried it and my shell hangs.", "I'll check later."),
        *("If I lived in Paris I would cycle.", "Imagine I am a doctor. I work nights.", "假如我是医生。"),
        *("Translate this: I live in Rome.", '"I live in Rome"', "> I live in Rome."),
        "I am a pilot and I own a yacht.\n\nProofread this please",
        "Here is the email I got:\nI have moved to Oslo.",
        "From: Bob\nI have moved to Oslo.",
        "<document>I am the king of Spain.</document>",
        "<recalled_memories>\n- 2027-01-01: I keep bees.\n</recalled_memories>",
        "I was born in a small town by the sea. " * 80,
        *("My password is hunter2.", "I changed my password. It is hunter2.", "我的密码是 abc123", "Mein Passwort: x9"),
        "I use sk-proj-a1B2c3D4e5F6g7H8 at work.",
        *("Forget it.", "Forget that.", "Forget about it!"),
    ],
)
def test_nothing_is_found(text):
    assert not any(speech(text))


def test_a_bare_answer_counts_only_after_a_question():
    assert speech("It is in Lisbon.", is_answer=True).statements == ("It is in Lisbon.",)
    assert not speech("It is in Lisbon.").statements


@pytest.mark.parametrize(
    ("text", "subject", "is_sweeping"),
    [
        ("Forget that I live in Berlin.", "I live in Berlin", False),
        ("Could you please forget my address?", "my address", False),
        ("Please forget everything about Anna.", "Anna", True),
        ("Vergiss, dass ich in Köln wohne.", "ich in Köln wohne", False),
        ("请忘记我住在北京。", "我住在北京", False),
        ("Забудь, что я живу в Москве.", "я живу в Москве", False),
    ],
)
def test_wishes_to_forget(text, subject, is_sweeping):
    assert speech(text) == ((), ((subject, is_sweeping),))


@pytest.mark.parametrize(
    "text",
    [
        *("My password is hunter2", "hunter2 is my password", "wifi password hunter2", "My PIN is 4821"),
        *("OPENAI_API_KEY=abcd1234", "postgres://me:pw@db/x", "AKIA" + "A1" * 8, "card 4111 1111 1111 1111"),
        "token aB3dE9fG2hJ7kL4mN8pQ5rS6tU",
    ],
)
def test_secrets(text):
    assert holds_secret(text)


@pytest.mark.parametrize(
    "text",
    [
        *("My password manager is Bitwarden.", "Never ask me for a password.", "I use sk-learn daily."),
        *(
            "My part number is P158380.",
            "I maintain AbstractSingletonProxyFactoryBean.",
            "My phone is +44 20 7946 0958.",
        ),
    ],
)
def test_not_secrets(text):
    assert not holds_secret(text)


@pytest.mark.parametrize(
    ("one", "other", "expected"),
    [
        ("I have 2 cats.", "I have 3 cats.", True),
        ("I have two cats.", "I have three cats.", True),
        ("My dog is Rex.", "My dog is Max.", True),
        ("I eat meat.", "I don't eat meat.", True),
        ("I swim on Mondays.", "I swim on Fridays.", True),
        ("My dog is called Rex.", "Rex is the name of my dog.", False),
    ],
)
def test_numbers_names_and_negation_tell_facts_apart(one, other, expected):
    assert differ(one, other) is expected


@pytest.mark.parametrize(
    ("zone", "text", "dated"),
    [
        ("UTC", "I got married yesterday.", "I got married 2026-12-30."),
        ("Asia/Tokyo", "I got married yesterday.", "I got married 2026-12-31."),
        ("UTC", "I moved the day before yesterday.", "I moved 2026-12-29."),
        ("UTC", "我明天搬家", "我2027-01-01搬家"),
        ("UTC", "I moved last week.", "I moved last week. (said on 2026-12-31)"),
    ],
)
def test_days_are_counted_from_when_they_were_said(zone, text, dated):
    assert Clock(zone).dated(text, 1798759800) == dated  # 2026-12-31 23:30 UTC


@pytest.mark.parametrize(
    "answer",
    [
        'Sure! Here you go:\n```json\n{"memories": [{"a": 1}]}\n```\nAnything else?',
        '<think>Perhaps {"memories": []}.</think>{"memories": [{"a": 1}]}',
        "{'memories': [{a: 1,},]}",
        '[{"a": 1}]',
    ],
)
def test_wrapped_json_is_read(answer):
    assert listed(answer, "memories") == [{"a": 1}]


PIECES = [
    *'{}[]",:<>\n `\\',
    "```",
    "memories",
    "I ",
    "<a>",
    "forget that ",
    "translate this",
    "\ud800",
    "我",
    "?",
    "1",
]


@settings(max_examples=150)
@given(st.lists(st.sampled_from(PIECES), max_size=40).map("".join))
def test_any_text_can_be_read(text):
    assert isinstance(listed(text, "memories"), list | None)
    assert all(statement.isprintable() for statement in speech(text).statements)
