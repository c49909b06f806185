"""Concurrent writers, and a process that dies."""

import itertools
import json
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from support.memories import Person, fact
from support.proxy import wait_for

# Dies inside a merge: the summary is written, and its originals are not yet marked.
DYING_MERGE = """
import os, signal, sys, json
from proxy.memory.content import new_entry
from proxy.settings.schema import Settings
from proxy.store import memories
from proxy.store.database import Database
from proxy.store.memory_changes import Changes

def merge(connection):
    (holder,) = memories.holders(connection)
    changes = Changes(connection, *holder[:3], 100)
    changes._set = lambda *_, **__: os.kill(os.getpid(), signal.SIGKILL)
    changes.merge(changes.since(0), new_entry("Summary.", "merge", 0))

Database(Settings(data_dir=sys.argv[1], storage=json.loads(sys.argv[2]))).run(merge)
"""


def test_twenty_chats_at_once_on_two_replicas(start_learning):
    replicas = [start_learning().proxy, start_learning().proxy]

    def chat(number):
        person = Person(replicas[number % 2], f"user{number % 5}")
        person.send(f"I own boat number {number}.")
        person.add("I keep bees.")

    with ThreadPoolExecutor(20) as pool:
        list(pool.map(chat, range(20)))
    for replica in replicas:
        Person(replica).settle()
    for owner in range(5):
        expected = ["I keep bees.", *(f"I own boat number {number}." for number in range(owner, 20, 5))]
        assert sorted(Person(replicas[0], f"user{owner}").contents()) == sorted(expected)


def test_one_fact_told_to_two_replicas_at_once_leaves_one_row(start_learning, model):
    people = [start_learning(), start_learning()]
    model.answers["memories"], model.is_held = [fact("I keep bees")], True
    for person, opening in zip(people, ("Hello.", "Hi."), strict=True):
        person.send(f"{opening} I keep bees.")
    wait_for(lambda: len(model.calls) == 2)
    model.is_held = False
    for person in people:
        person.settle()
    assert people[0].contents() == ["I keep bees"]


def test_no_acknowledged_memory_is_lost_to_a_kill(start_process, start_proxy):
    ann, acknowledged, numbers = Person(start_process()), [], itertools.count()

    def write():
        with pytest.raises(httpx.TransportError):
            while True:
                ann.add(content := f"Shelf {next(numbers)} holds nails.")
                acknowledged.append(content)

    with ThreadPoolExecutor(4) as pool:
        writers = [pool.submit(write) for _ in range(4)]
        try:
            wait_for(lambda: len(acknowledged) >= 40, 60)
        finally:
            ann.proxy.process.kill()
        for writer in writers:
            writer.result()
    stored = Person(start_proxy()).contents(limit=1000)
    assert set(acknowledged) <= set(stored) and len(stored) <= len(acknowledged) + 4


def test_a_kill_in_the_middle_of_a_merge_changes_nothing(ann, tmp_path, storage):
    ann.add("I row."), ann.add("I ski.")
    before = ann.listed()
    died = subprocess.run([sys.executable, "-c", DYING_MERGE, tmp_path / "data", json.dumps(storage)])
    assert died.returncode == -signal.SIGKILL and ann.listed() == before
    ann.add("I knit.")
    assert len(ann.contents(query="I")) == 3
