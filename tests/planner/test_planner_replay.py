"""Folds and inserts are stored and replayed, so that the provider's cache keeps working."""

from support.histories import assistant, chatter, system, user

FACT = "My aunt keeps alpacas on a farm outside of town."
HISTORY = [*chatter(6000), user(FACT), assistant("How nice."), *chatter(14_000, 1)]
QUESTION = user("Which animals does my aunt keep on her farm?")


def is_extension(before, after):
    return after[: len(before)] == before


def test_most_turns_of_a_live_chat_only_append(provider, proxy):
    appended = []
    for length in range(301, len(HISTORY), 2):
        proxy.chat(HISTORY[:length])
        appended += [is_extension(before.items, provider.last.items) for before in provider.seen[-2:-1]]
    assert 0.85 < sum(appended) / len(appended) < 1


def test_an_insert_is_replayed_in_its_place_after_a_restart(provider, start_proxy):
    planner = {"insert_tokens": 300}
    first = start_proxy(planner=planner)
    first.chat(history := [*HISTORY, user("Thanks.")])
    folded = provider.last.items
    first.chat(history := [*history, assistant("Welcome."), QUESTION])
    asked = provider.last.items
    assert is_extension(folded, asked)
    assert "<recalled_history>" in asked[-1]["content"] and asked[-1]["content"].endswith(QUESTION["content"])
    assert FACT in provider.last.text
    first.stop()

    start_proxy(planner=planner).chat([*history, assistant("Alpacas."), user("Thanks again.")])
    assert is_extension(asked, provider.last.items)
    assert provider.last.items[-1] == user("Thanks again.")


def test_an_insert_is_not_filled_with_a_message_that_keeps_coming(provider, proxy):
    proxy.chat([user(FACT), assistant("How nice."), *[user("Go on."), assistant("And so on.")] * 900, QUESTION])
    assert FACT in provider.last.text
    assert provider.last.items[-1]["content"].count("Go on.") == 3


def test_a_new_system_prompt_and_moved_cache_markers_keep_the_fold(provider, proxy):
    marked = user([{"type": "text", "text": "Thanks.", "cache_control": {"type": "ephemeral"}}])
    proxy.chat([system("It is 10:01."), *HISTORY, marked])
    before = provider.last.items
    assert before[-1] == marked
    proxy.chat([system("It is 10:02."), *HISTORY, user("Thanks."), assistant("Welcome."), user("Good.")])
    assert is_extension(before[1:-1], provider.last.items[1:])


def test_an_edit_of_an_old_message_is_never_answered_from_the_old_fold(provider, proxy):
    proxy.chat([*HISTORY, QUESTION])
    edited = [user(FACT.replace("alpacas", "geese")) if m == user(FACT) else m for m in HISTORY]
    proxy.chat([*edited, QUESTION])
    assert "geese" in provider.last.text and "alpacas" not in provider.last.text


def test_a_turn_that_the_client_rewrites_afterwards_keeps_the_digest(provider, proxy):
    proxy.chat([*HISTORY, user("<context>Retrieved text.</context> Thanks.")])
    digest = provider.last.items[0]
    proxy.chat([*HISTORY, user("Thanks."), assistant("Welcome."), user("Good.")])
    assert provider.last.items[0] == digest


def test_a_larger_model_gets_more(provider, start_proxy):
    provider.window = 16_384
    proxy = start_proxy(models=[{"pattern": "small", "window": 2048}])
    proxy.chat(history := [*HISTORY, user("Thanks.")], model="small")
    small = provider.last.tokens
    proxy.chat(history)
    assert provider.last.tokens > 4 * small
