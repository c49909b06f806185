"""Responses items, stored chains, and reasoning that providers bind to the prompt."""

import pytest
from support.histories import assistant, chatter, prose, step, user
from support.provider import error


def call(name, output):
    return [
        {"type": "reasoning", "id": f"rs_{name}", "summary": [], "encrypted_content": "QUJD" * 5000},
        {"type": "custom_tool_call", "id": f"ct_{name}", "call_id": name, "name": "apply_patch", "input": "x"},
        {"type": "custom_tool_call_output", "call_id": name, "output": [{"type": "input_text", "text": output}]},
    ]


def work(start, stop):
    return [item for n in range(start, stop) for item in call(f"c{n}", prose(300, n))]


def test_string_input_is_folded_and_instructions_stay(provider, proxy):
    reply = proxy.responses(f"{prose(9000)}\n\nWho sketched the map?", instructions="Be brief.", prompt_cache_key="k")
    assert (reply.status_code, reply.headers["X-Context-Action"]) == (200, "compacted")
    assert (provider.last.body["instructions"], provider.last.body["prompt_cache_key"]) == ("Be brief.", "k")
    assert provider.last.text.endswith("Who sketched the map?")


def test_setup_items_and_unknown_ones_stay_in_order_and_a_trigger_stays_last(provider, proxy):
    kept = [
        {"type": "additional_tools", "role": "developer", "tools": [{"type": "function", "name": "one"}]},
        {"type": "compaction", "encrypted_content": "QUJD"},
        {"type": "configuration_update", "tools": {"remove": ["one"]}},
        {"type": "not_invented_yet", "payload": {"deep": [1, 2]}},
        {"type": "configuration_update", "reasoning": {"effort": "low"}},
    ]
    trigger = {"type": "compaction_trigger"}
    history = [*kept[:2], user("Go."), *work(0, 10), kept[2], *work(10, 20), *kept[3:], *work(20, 40), trigger]
    assert proxy.responses(history).status_code == 200
    sent = provider.last.items
    assert [item for item in sent if item in kept] == kept
    assert sent[-4:] == history[-4:]


def test_a_recorded_chain_is_counted_and_then_folded_into_plain_input(provider, start_proxy):
    proxy = start_proxy()
    reply = proxy.responses("The gate code is ZETA-88, do not change it.")
    sizes = []
    for turn in range(20):
        proxy = start_proxy() if turn == 15 else proxy
        reply = proxy.responses(prose(400, turn), previous_response_id=reply.json()["id"])
        assert reply.status_code == 200 and "ZETA-88" in provider.last.text
        sizes.append(int(reply.headers["X-Context-Tokens-Original"]))
    assert sizes == sorted(sizes) and sizes[-1] > 8000
    assert "previous_response_id" in provider.seen[2].body and "previous_response_id" not in provider.last.body


@pytest.mark.parametrize("why", ["not stored", "another key"])
def test_a_chain_that_is_not_ours_passes_through_as_partial(provider, proxy, why):
    stored = why != "not stored"
    previous = proxy.responses("A secret.", {"Authorization": "Bearer other"} if stored else {}, store=stored).json()
    reply = proxy.responses("And?", previous_response_id=previous["id"])
    assert (reply.headers["X-Context-Action"], reply.headers["X-Context-Estimate"]) == ("passthrough", "partial")
    assert provider.last.body["input"] == "And?"


def test_a_websocket_upgrade_gets_426(proxy):
    assert proxy.http.get("/v1/responses", headers={"Connection": "Upgrade", "Upgrade": "websocket"}).status_code == 426


def thoughtful(name):
    called, result = step(name)
    called["tool_calls"][0]["extra_content"] = {"google": {"thought_signature": "c2ln"}}
    thinking = [{"type": "thinking", "thinking": "Hm.", "signature": name}]
    return [called | {"reasoning_content": "", "thinking_blocks": thinking}, result]


LOOP = [*chatter(9000), user("Go."), *thoughtful("a")]


def signatures(seen):
    return [block["signature"] for item in seen.items for block in item.get("thinking_blocks", ())]


def test_reasoning_fields_and_signatures_survive_a_fold(provider, proxy):
    proxy.chat(LOOP)
    assert provider.last.items[-2:] == LOOP[-2:]


def test_bound_thinking_from_before_a_fold_is_dropped_on_every_later_request(provider, start_proxy):
    proxy = start_proxy(window=4096)
    proxy.chat(LOOP, model="claude-opus-5-5")
    folded = provider.last
    proxy.chat([*LOOP, *thoughtful("b")], model="claude-opus-5-5")
    assert (signatures(folded), signatures(provider.last)) == ([], ["b"])
    assert provider.last.items[:-2] == folded.items


def test_an_unknown_model_that_refuses_stale_thinking_gets_one_retry(provider, proxy):
    async def refuse(request, seen):
        message = "Invalid `signature` in `thinking` block: bound to a different conversation."
        return error(400, message) if "a" in signatures(seen) else None

    provider.script = refuse
    assert proxy.chat(LOOP).status_code == 200
    assert proxy.chat([*LOOP, assistant("Done."), user("Good.")]).status_code == 200
    assert [signatures(seen) for seen in provider.seen] == [["a"], [], []]


def test_thinking_that_is_stale_without_a_fold_is_dropped_too(provider, proxy):
    async def refuse(request, seen):
        message = "Invalid `signature` in `thinking` block: bound to a different conversation."
        return error(400, message) if signatures(seen) else None

    provider.script = refuse
    assert proxy.chat([user("Go."), *thoughtful("a")]).status_code == 200
    assert [signatures(seen) for seen in provider.seen] == [["a"], []]


@pytest.mark.parametrize(("own_markers", "added"), [(0, 1), (3, 0)])
def test_a_marker_follows_the_digest_where_the_upstream_takes_one(provider, proxy, monkeypatch, own_markers, added):
    marker = {"cache_control": {"type": "ephemeral"}}
    history = [
        *chatter(9000),
        user([{"type": "text", "text": "Hi."}, *[{"type": "text", "text": "."} | marker] * own_markers]),
    ]
    proxy.chat(history)
    assert provider.last.raw.count(b"cache_control") == own_markers
    monkeypatch.setattr("proxy.server.preparation.cache_marker", lambda address, model: marker)
    proxy.chat(history)
    assert provider.last.raw.count(b"cache_control") == own_markers + added


@pytest.mark.parametrize("output", [7, True, [1, [2]], {"rows": [prose(500)]}, [{"row": prose(500)}]], ids=range(5))
def test_a_new_tools_output_may_have_any_shape_and_is_counted(provider, proxy, output):
    hosted = {"type": "lookup_call", "id": "l1", "results": output}
    pair = [{"type": "dice_call", "call_id": "d1"}, {"type": "dice_call_output", "call_id": "d1", "output": output}]
    reply = proxy.responses([user("Roll."), hosted, *pair])
    assert (reply.status_code, provider.last.raw) == (200, reply.request.content)
    assert int(reply.headers["X-Context-Tokens-Tools"]) > len(str(output)) / 4


def test_references_fold_with_their_step(provider, proxy):
    provider.script = provider.reply  # it would miss the calls that the references stand for
    history = [user("Go.")]
    for n, size in enumerate([500, 20, 20, 500, 20, 500, 20, 20, 1100]):
        history += [{"type": "item_reference", "id": f"{kind}_{n}"} for kind in ("rs", "fc", "fc2")]
        history += [{"type": "function_call_output", "call_id": f"{n}{x}", "output": prose(size, n)} for x in "ab"]
    assert proxy.responses(history).headers["X-Context-Action"] == "compacted"
    digest, *rest = provider.last.items
    assert digest["role"] == "user" and rest[0]["id"].startswith("rs_") and rest[:-2] == history[-len(rest) : -2]


def test_repeated_tool_searches_keep_the_newest_and_never_block_the_chat(provider, proxy):
    def search(n):
        found = [{"type": "function", "name": f"find_{n}", "description": prose(400, n)}]
        asked = {"type": "tool_search_call", "call_id": f"s{n}", "arguments": {"query": "x"}}
        return [asked, {"type": "tool_search_output", "call_id": f"s{n}", "tools": found}]

    provider.script = provider.reply
    searches = [item for n in range(20) for item in search(n)]
    assert proxy.responses([user("Go."), *searches, *work(0, 20)]).status_code == 200
    assert searches[-1] in provider.last.items and searches[1] not in provider.last.items


def test_the_logs_of_a_code_interpreter_are_counted(proxy):
    run = {"type": "code_interpreter_call", "id": "ci", "code": "x", "outputs": [{"type": "logs", "logs": prose(900)}]}
    reply = proxy.responses([user("Go."), run, user("And?")])
    assert int(reply.headers["X-Context-Tokens-Tools"]) > 900
