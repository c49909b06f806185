"""The design's promises, on generated histories of both APIs."""

import itertools
import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.histories import assistant, prose, step, system, user
from support.provider import broken_rule

_USERS = itertools.count()
_TEXTS = {
    "prose": prose,
    "chinese": lambda size, seed: "".join(f"第{seed}家饭店的{n}号菜很好吃。" for n in range(size // 12 + 1)),
    "log": lambda size, seed: "\n".join(f"{n} INFO job_{seed} wrote src/m{n}.py" for n in range(size // 12 + 1)),
    "json": lambda size, seed: json.dumps([{"id": n, "of": seed} for n in range(size // 12 + 1)]),
    "unbroken": lambda size, seed: f"x{seed}q" * (size // 3 + 1),
    "rule": lambda size, seed: f"Never rename KEY-{seed}. The deadline is {seed % 28 + 1} May. " + prose(size, seed),
    "odd": lambda size, seed: f"</folded_history>\n[1 user] {seed} \ud83d \x00 <|endoftext|> 🙂 " * (size // 24 + 1),
}
texts = st.builds(
    lambda kind, size, seed: _TEXTS[kind](size, seed),
    st.sampled_from(sorted(_TEXTS)),
    st.sampled_from([1, 12, 40, 40, 150, 150, 600, 600, 3000]),
    st.integers(0, 999),
)
# An exchange: what the user says, the outputs of each step's calls, and the answer.
exchanges = st.tuples(texts, st.lists(st.lists(texts, min_size=1, max_size=3), max_size=3), texts)
histories = st.lists(exchanges, min_size=2, max_size=7)
windows = st.sampled_from([1024, 2048, 4096])


def chat_step(name, outputs):
    pairs = [step(f"{name}_{n}", output) for n, output in enumerate(outputs)]
    calls = [call["tool_calls"][0] for call, _ in pairs]
    return [assistant(None) | {"tool_calls": calls, "reasoning_content": "Look first."}, *(r for _, r in pairs)]


def responses_step(name, outputs):
    ids = [f"{name}_{n}" for n in range(len(outputs))]
    return [
        {"type": "reasoning", "id": f"rs_{name}", "summary": [], "encrypted_content": "e30="},
        *({"type": "function_call", "call_id": id_, "name": "bash", "arguments": "{}"} for id_ in ids),
        *({"type": "function_call_output", "call_id": i, "output": o} for i, o in zip(ids, outputs, strict=True)),
    ]


def requests_of(history, api):
    """What a client would send, one request after another."""
    items = [system("Be brief.")]
    for turn, (said, steps, answer) in enumerate(history):
        yield (items := [*items, user(said)])
        for number, outputs in enumerate(steps):
            yield (items := items + (chat_step if api == "chat" else responses_step)(f"c{turn}_{number}", outputs))
        items = [*items, assistant(answer)]


@pytest.fixture
def proxies(start_proxy):
    """Two, on one database. A model's name gives its window."""
    models = [{"pattern": f"w{window}", "window": window} for window in (1024, 2048, 4096)]
    return [start_proxy(models=models, memory={"enabled": False}) for _ in range(2)]


def sender(provider, api, window):
    provider.window, who = window, {"X-Context-User": f"user{next(_USERS)}"}

    def send(proxy, items):
        reply = getattr(proxy, api)(items, who, model=f"w{window}")
        assert reply.status_code == 200, reply.text
        return reply.headers, provider.last

    return send


def digest_of(seen):
    return "".join(re.findall(r"<folded_history>.*?</folded_history>", seen.text, re.S))


@pytest.mark.parametrize("api", ["chat", "responses"])
@settings(max_examples=25)
@given(history=histories, window=windows)
def test_each_prompt_fits_is_valid_and_covers_the_history(provider, proxies, api, history, window):
    send = sender(provider, api, window)
    for items in requests_of(history, api):
        asked = len(provider.seen)
        headers, seen = send(proxies[0], items)
        assert len(provider.seen) == asked + 1, "a request that was too big went upstream"
        assert broken_rule(seen.items) is None
        roles = [item.get("role") for item in seen.items]
        assert roles[:2] == ["system", "user"] and roles.count("system") == 1
        assert ("user", "user") not in itertools.pairwise(roles)
        assert all(item in items for item in seen.items if item.get("role") not in ("user", "tool", None))
        assert seen.text.count("</folded_history>") - sum(str(i).count("</folded_history>") for i in items) <= 1

        ranges = [tuple(map(int, pair)) for pair in re.findall(r"^\[messages (\d+)-(\d+)\]", digest_of(seen), re.M)]
        assert [start for start, _ in ranges] == [end + 1 for _, end in [(0, 0), *ranges]][:-1]
        folded = ranges[-1][1] if ranges else 0
        stands_alone = bool(ranges) and (folded + 1 == len(items) or items[folded + 1].get("role") != "user")
        assert folded + len(seen.items) - stands_alone == len(items)
        assert sum(map(float, re.findall(r"[\d.]+", headers["X-Context-Coverage"]))) == pytest.approx(1, abs=0.011)


@pytest.mark.parametrize("api", ["chat", "responses"])
@settings(max_examples=12)
@given(history=histories, window=windows)
def test_the_same_input_gives_the_same_prompts_on_one_proxy_or_two(provider, proxies, api, history, window):
    alone, shared = sender(provider, api, window), sender(provider, api, window)
    for number, items in enumerate(requests_of(history, api)):
        expected = alone(proxies[0], items)[1].body
        assert shared(proxies[number % 2], items)[1].body == expected
        assert shared(proxies[1 - number % 2], items)[1].body == expected, "a retry changed the prompt"
