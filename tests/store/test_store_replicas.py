"""Proxies on one database behave like one."""

import itertools
import time

from support.histories import assistant, chatter, user
from support.provider import error
from support.proxy import wait_for
from support.stores import count, long_chat

from proxy.store.facts import Facts, ModelKey, read_facts, write_facts


def test_taking_turns_sends_the_same_prompts_as_one_proxy(provider, start_proxy):
    history = [*chatter(4000), user("My aunt keeps alpacas."), assistant("How nice."), *chatter(6000, 1)]
    history[-6] = user("Which animals does my aunt keep?")

    def prompts(name, *proxies):
        provider.seen.clear()
        for length, proxy in zip(range(151, len(history), 2), itertools.cycle(proxies), strict=False):
            proxy.chat(history[:length], {"X-Context-User": name})
        return [seen.items for seen in provider.seen]

    first, second = start_proxy(), start_proxy()
    assert prompts("ann", first, second) == prompts("bob", first)


def test_a_fold_that_the_provider_refused_at_first_is_stored_on_the_retry(provider, proxy, database):
    async def busy(request, seen):
        return error(429, "Slow down.")

    provider.script = busy
    assert proxy.chat(long_chat("Rowan")).status_code == 429
    assert count(database, "layout_records") == 0
    provider.script = None
    proxy.chat(long_chat("Rowan"))
    assert count(database, "layout_records", kind="fold") == 1


def test_a_chain_goes_on_at_another_replica_and_ends_at_all_when_it_is_deleted(provider, start_proxy):
    first, second = start_proxy(), start_proxy()
    response = first.responses(long_chat("Rowan")).json()["id"]
    assert second.responses("Who am I?", previous_response_id=response).status_code == 200
    assert "previous_response_id" not in provider.last.body and "Rowan" in provider.last.text
    identities = second.services.identities
    second.services.chains.delete(identities.named(identities.tenant_of("sk-test"), None).owner, response)
    first.responses("Who am I?", previous_response_id=response)
    assert provider.last.body["previous_response_id"] == response


def test_a_window_that_one_replica_learned_serves_the_other(provider, start_proxy, database):
    provider.listed = []
    start_proxy().chat(long_chat("Rowan"))
    wait_for(lambda: count(database, "model_facts", window=4096))
    provider.seen.clear()
    assert start_proxy().chat(long_chat("Hazel", 1)).headers["X-Context-Window-Source"] == "learned"
    assert len(provider.seen) == 1


def test_a_replica_with_stale_facts_does_not_erase_newer_ones(database):
    key, expires = ModelKey("tenant", "upstream", "model"), time.time() + 60
    write_facts(database, key, Facts(window=4096, window_expires=expires))
    write_facts(database, key, Facts(ratio=1.2))
    write_facts(database, key, Facts(window=9000, window_expires=expires - 30))
    assert read_facts(database, key) == Facts(4096, False, expires, 1.2)
