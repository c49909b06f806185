"""A job as a request body in either API, and the text of the answer."""

import re
from dataclasses import dataclass

from proxy.models.job import Job
from proxy.wire.api import Api
from proxy.wire.body import Json, objects
from proxy.wire.chat import CHAT
from proxy.wire.content import string

THINKING_TOKENS = 2000
_ABOUT_SCHEMA = re.compile(rb"response_format|text\.format|schema|structured|grammar|json mode", re.I)
# A chat template may have opened the block already.
_THOUGHT = re.compile(r"\A(?:\s*<think>.*?(?:</think>|\Z)|(?:(?!<think>).)*?</think>)", re.S)
_CUT_OFF = ("length", "model_length", "max_tokens", "content_filter", "error", "abort")


@dataclass
class Habits:
    """What a model has shown that it needs."""

    limit_field: str | None = None
    takes_schema: bool = True
    takes_effort: bool = True
    takes_temperature: bool = True
    thinks: bool = False  # its reasoning counts against the reply limit
    window: int | None = None

    def mend(self, sent: Json, said: bytes) -> bool:
        """Whether a refusal names something in the body that we can do without."""
        limits = sent.keys() & CHAT.reply_limit_fields
        if self.limit_field not in limits and any(name.encode() in said for name in limits):
            (self.limit_field,) = set(CHAT.reply_limit_fields) - limits
        elif sent.keys() & {"reasoning", "reasoning_effort"} and re.search(rb"reasoning|think", said, re.I):
            self.takes_effort = False
        elif "temperature" in sent and b"temperature" in said:
            self.takes_temperature = False
        elif sent.keys() & {"text", "response_format"} and _ABOUT_SCHEMA.search(said):
            self.takes_schema = False
        else:
            return False
        return True


@dataclass(frozen=True)
class Said:
    text: str
    is_cut_off: bool
    has_thought: bool
    unlisted_tokens: int  # of reasoning that the usage has in its total, but not in its output


def body_for(job: Job, api: Api, habits: Habits) -> Json:
    """One user message, with no tools and no temperature, which every provider takes."""
    content: str | list[Json] = job.prompt
    if job.image_url:
        image: Json = {"type": "input_image", "image_url": job.image_url, "detail": "auto"}
        if api is CHAT:
            image = {"type": "image_url", "image_url": {"url": job.image_url}}
        content = [{"type": api.text_part, "text": job.prompt}, image]
    body: Json = {api.history_field: [{"role": "user", "content": content}]}
    if job.schema and habits.takes_schema:
        shape = {"name": job.purpose, "strict": True, "schema": job.schema}
        if api is CHAT:
            body["response_format"] = {"type": "json_schema", "json_schema": shape}
        else:
            body["text"] = {"format": {"type": "json_schema", **shape}}
    if habits.thinks and habits.takes_effort:
        body |= {"reasoning_effort": "low"} if api is CHAT else {"reasoning": {"effort": "low"}}
    return body if api is CHAT else body | {"store": False}


def read_answer(answer: Json, api: Api) -> Said:
    if api is CHAT:
        choice = next(iter(objects(answer.get("choices"))), {})
        messages = objects([choice.get("message")])
        is_cut_off = choice.get("finish_reason") in _CUT_OFF
        has_thought = any(message.get("reasoning") or message.get("reasoning_content") for message in messages)
    else:
        output = objects(answer.get("output"))
        messages = [item for item in output if item.get("type") == "message"]
        is_cut_off = answer.get("status") == "incomplete"
        has_thought = any(item.get("type") == "reasoning" for item in output)
    whole = "".join(_text_of(message.get("content")) for message in messages)
    text = _THOUGHT.sub("", whole)
    listed, unlisted = _reasoning_tokens(answer.get("usage"))
    # Where nothing else shows the reasoning, the limit is just used up before the first word.
    has_thought |= bool(listed or unlisted) or text != whole or (is_cut_off and not whole)
    return Said(text.strip(), is_cut_off, has_thought, unlisted)


def _reasoning_tokens(usage: object) -> tuple[int, int]:
    """Those that a Chat reply's output count has (OpenAI), and those that only its total has (Gemini)."""
    listed = unlisted = 0
    match usage:
        case {"completion_tokens_details": {"reasoning_tokens": int(tokens)}}:
            listed = max(tokens, 0)
    match usage:
        case {"prompt_tokens": int(prompt), "completion_tokens": int(output), "total_tokens": int(total)}:
            unlisted = total - prompt - output if 0 <= prompt + output < total < 1 << 31 else 0
    return listed, unlisted


def _text_of(content: object) -> str:
    parts = (part.get("text") for part in objects(content) if part.get("type") in ("text", "output_text"))
    return string(content) + "".join(map(string, parts))
