"""How much a real model learns from labelled turns, and how much of that is junk.

uv run python -m benchmarks.memory_extraction URL MODEL

Chats go to a stand-in provider, so that only memory's own calls take the model's time.
"""

import argparse
import re
import tempfile
import tomllib
from pathlib import Path

from support.histories import assistant, user
from support.memories import Person
from support.provider import Provider
from support.proxy import Proxy

_PATIENCE_SECONDS = 1800


def score(proxy: Proxy) -> None:
    turns = tomllib.loads(Path(__file__).with_name("memory_turns.toml").read_text(encoding="utf-8"))["turns"]
    stored = right = found = junk_turns = 0
    for number, turn in enumerate(turns):
        person = Person(proxy, f"user{number}", patience=_PATIENCE_SECONDS)
        earlier = [user("Hello."), assistant(turn["after"])] if "after" in turn else []
        person.say([*earlier, user(turn["say"])])
        memories, facts = person.contents(), [re.compile(fact, re.I) for fact in turn["facts"]]
        stored += len(memories)
        right += sum(any(fact.search(memory) for fact in facts) for memory in memories)
        found += sum(any(map(fact.search, memories)) for fact in facts)
        junk_turns += bool(memories and not facts)
        print(f"{len(facts)} {turn['say']!r} -> {memories}", flush=True)
    wanted, empty = sum(len(turn["facts"]) for turn in turns), sum(not turn["facts"] for turn in turns)
    print(f"precision {right}/{stored}, recall {found}/{wanted}, junk in {junk_turns} of {empty} turns without facts")
    print("calls:", proxy.http.get("/health").json()["writer"], flush=True)


def life_of_a_fact(proxy: Proxy, provider: Provider) -> None:
    person = Person(proxy, "traveller", patience=_PATIENCE_SECONDS)
    for words in ("I live in Berlin.", "I moved. I live in Lisbon now.", "Forget that I live in Lisbon."):
        person.say(words)
        person.say("Which city do I live in?")
        print(f"After {words!r}, a new chat is given {re.findall(r'^- .*', provider.last.text, re.M)}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url")
    parser.add_argument("model")
    arguments, provider = parser.parse_args(), Provider()
    writer = {"url": arguments.url, "model": arguments.model, "gives_way": False, "timeout": _PATIENCE_SECONDS}
    with tempfile.TemporaryDirectory() as folder:
        proxy = Proxy(upstream=provider.url, data_dir=folder, writer=writer, vectors={})
        try:
            life_of_a_fact(proxy, provider)
            score(proxy)
        finally:
            proxy.stop()
            provider.stop()


if __name__ == "__main__":
    main()
