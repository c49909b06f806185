"""Builders of messages, and of long histories that say nothing memorable."""

import json
import random

from proxy.tokens.text import O200K

_PEOPLE = ["my neighbour", "the baker", "a colleague", "her cousin", "the teacher", "our guide", "an old friend"]
_DEEDS = ["admired", "described", "repaired", "sketched", "borrowed", "cleaned", "photographed", "praised", "found"]
_LOOKS = ["wooden", "narrow", "bright", "heavy", "quiet", "dusty", "striped", "tiny", "curious", "plain", "warm"]
_THINGS = ["bridge", "lantern", "garden", "bicycle", "kettle", "window", "basket", "violin", "fence", "boat", "map"]
_PLACES = ["by the river", "at the market", "near the hill", "behind the school", "in the village", "on the coast"]


def user(content):
    return {"role": "user", "content": content}


def assistant(content):
    return {"role": "assistant", "content": content}


def system(content):
    return {"role": "system", "content": content}


def tool(name, description="Runs a command."):
    parameters = {"type": "object", "properties": {"command": {"type": "string"}}}
    return {"type": "function", "function": {"name": name, "description": description, "parameters": parameters}}


def step(call_id, output="ok", name="bash", **arguments):
    """A Chat tool call and its result."""
    function = {"name": name, "arguments": json.dumps(arguments or {"command": f"run {call_id}"})}
    call = assistant(None) | {"tool_calls": [{"id": call_id, "type": "function", "function": function}]}
    return [call, {"role": "tool", "tool_call_id": call_id, "content": output}]


def prose(tokens, seed=0):
    rng, sentences = random.Random(f"{seed} {tokens}"), []
    while tokens > 0:
        person, deed, look, thing, place = map(rng.choice, (_PEOPLE, _DEEDS, _LOOKS, _THINGS, _PLACES))
        sentences.append(f"{person} {deed} the {look} {thing} {place}.".capitalize())
        tokens -= O200K.count(sentences[-1])
    return " ".join(sentences)


def chatter(tokens, seed=0):
    """Messages of about 40 tokens, from the user first and the assistant last."""
    return [(user, assistant)[n % 2](prose(32, f"{seed} {n}")) for n in range(2 * max(tokens // 84, 1))]
