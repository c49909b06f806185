"""Has a real model write the summaries of some conversations, and counts those that are thrown away.

    uv run python -m benchmarks.summaries chats.jsonl http://127.0.0.1:8080/v1 --window 4096

Each line of the file is an object with `messages`. One JSON line is printed for each summary, and then the counts.
"""

import argparse
import json
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import httpx

from proxy.conversation.history import Conversation
from proxy.conversation.layout import Summary
from proxy.models.wording import Habits, body_for, read_answer
from proxy.planner.budget import Capacity, budget_for
from proxy.planner.tiers import Allowance
from proxy.settings.planner import PlannerSettings
from proxy.settings.schema import Limits
from proxy.summaries.checks import fault_of, unsourced
from proxy.summaries.jobs import job_for, texts_in
from proxy.summaries.ranges import Sizes, next_blocks, next_micro
from proxy.summaries.source import source_of
from proxy.tokens.text import O200K
from proxy.wire.body import Json
from proxy.wire.chat import CHAT
from proxy.wire.request import Reader


def calls_for(conversation: Conversation, sizes: Sizes, blocks: int) -> Iterator[list[Allowance]]:
    chosen = next_blocks(conversation, [], sizes, PlannerSettings())[0][:blocks]
    yield from ([block] for block in chosen)
    paid = [Summary(block.start, block.end, "", 0) for block in chosen]
    if batch := next_micro(conversation, paid, sizes, PlannerSettings()):
        yield batch


def write(options: argparse.Namespace, conversation: Conversation, ranges: list[Allowance], sizes: Sizes) -> list[Json]:
    sources = [source_of(conversation.items[start:end], sizes.source, O200K.count) for start, end, _ in ranges]
    job = job_for(ranges, sources)
    body = body_for(job, CHAT, Habits()) | {"model": options.model, "max_tokens": job.max_tokens}
    said = read_answer(httpx.post(f"{options.url}/chat/completions", json=body, timeout=None).json(), CHAT)
    return [
        {
            "kind": "micro" if job.schema else "block",
            "outcome": "cut_off" if said.is_cut_off else fault_of(text, source) or "kept",
            "unsourced": unsourced(text, source),
            "summary": text,
            "source": source,
        }
        for text, source in zip(texts_in(said.text, ranges), sources, strict=True)
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("file", type=Path)
    parser.add_argument("url")
    parser.add_argument("--model", default="model")
    parser.add_argument("--window", type=int, default=4096)
    parser.add_argument("--conversations", type=int, default=3)
    parser.add_argument("--blocks", type=int, default=3, help="for each conversation")
    options, planner, counts = parser.parse_args(), PlannerSettings(), Counter[str]()
    sizes = Sizes.of(budget_for(Capacity(options.window), 0, None, planner).limit, options.window, planner)
    with options.file.open(encoding="utf-8") as lines:
        for line in islice(lines, options.conversations):
            body = {"messages": json.loads(line)["messages"]}
            conversation = Reader(Limits(), (), 1 << 28).read(CHAT, body, "").conversation
            for ranges in calls_for(conversation, sizes, options.blocks):
                for row in write(options, conversation, ranges, sizes):
                    counts[f"{row['kind']} {row['outcome']}"] += 1
                    print(json.dumps(row, ensure_ascii=False), flush=True)
    print(json.dumps(counts))


if __name__ == "__main__":
    main()
