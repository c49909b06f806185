"""Picks out what a user says about themselves from all that a message holds. No model is trusted with this."""

import re
from collections.abc import Iterator
from itertools import groupby, pairwise, takewhile
from typing import NamedTuple

from proxy.memory.content import tidied
from proxy.text import signs
from proxy.text.chunks import sentences
from proxy.text.cues import Cue, marked_sentences, question_share, values
from proxy.text.secrets import holds_secret, mentions_secret
from proxy.text.wording import terms

# Retrieved documents come before the user's words, and may hold any closing tag themselves.
_RETRIEVED_ENDS = ("</context>", "</source>", "</documents>", "</attached_files>")
_OWN_TAGS = re.compile(r"</?user_query>")
_BLOCK_START = re.compile(r"```|~~~|\"\"\"|<([A-Za-z][\w-]{0,40})(?:\s[^<>]{0,500})?>")
_OTHERS_LINE = re.compile(r"^(?: {0,3}>| {4}|\t).*$", re.M)
_QUOTATION = re.compile(r"[\"“„«](?:[^\"“”„«»\s]++\s++){2,}+[^\"“”„«»]*+[\"”“»]|[「『“][^「『“」』”]{12,}+[」』”]")
_LETTER_START = re.compile(r"^(?:(?:From|Subject|User|Customer|Assistant):|Dear [A-Z]|-{3,} ?\w)", re.M)
_LEAD_IN_END = re.compile(r":(?![\d/])|：|\n")
_CLAUSE_END = re.compile(r"[,;] |[，；、—]| [-–] ")
_PARAGRAPH_END = re.compile(r"\n\s*\n")
# More blocks than this make a document.
_MAX_BLOCKS = 50
# So few words name a topic, and state nothing.
_TOPIC_TERMS = 2


class Wish(NamedTuple):
    """A request to forget."""

    subject: str
    is_sweeping: bool  # all about the subject, not one fact


class Speech(NamedTuple):
    statements: tuple[str, ...] = ()
    wishes: tuple[Wish, ...] = ()


def own_words(text: str, paste_characters: int) -> str:
    """Without documents, code, quotations, and text that the user hands over to be worked on."""
    for tag in _RETRIEVED_ENDS:
        text = text.rpartition(tag)[2]
    text = _without_blocks(_OWN_TAGS.sub("", text.replace("\r\n", "\n")))
    is_long = len(text) > 4 * paste_characters
    head = _QUOTATION.sub("\n", _OTHERS_LINE.sub("", text[: 4 * paste_characters])).strip()
    if letter := _LETTER_START.search(head):
        head, is_long = head[: letter.start()], False
    for start, end in pairwise((0, *(match.end() for match in _LEAD_IN_END.finditer(head)))):
        if end - start <= paste_characters and signs.has("pasted", head[start:end].rstrip()):
            # The lead-in itself is a task.
            head, is_long = head[: start + sentences(head[start:end])[-1][0]], False
            break
    *before, last = _PARAGRAPH_END.split(head.strip())
    if before and len(last) <= paste_characters and signs.has("pasted", last) and not _LEAD_IN_END.search(last):
        head = last
    return "" if is_long or len(head) > paste_characters else head.strip()


def speech_in(words: str, *, is_answer: bool = False) -> Speech:
    """`is_answer`: the assistant has just asked something, so a bare "Lisbon" may say much."""
    statements: list[str] = []
    wishes: list[Wish] = []
    for paragraph in _PARAGRAPH_END.split(words):
        follows = is_answer
        for sentence in (tidied(paragraph[start:end]) for start, end in sentences(paragraph)):
            if signs.has("pretence", sentence):
                return Speech(tuple(statements), tuple(wishes))
            if mentions_secret(sentence):
                break
            if signs.has("hypothetical", sentence):
                follows = False
            elif wish := _wish_in(sentence):
                # "Forget that I'm vegan for a moment" sets a fact aside, and a deletion cannot be undone.
                wishes += [] if signs.has("for_a_while", sentence) else [wish]
            else:
                found = [part for part in asserted(sentence) if follows or _may_be_about_user(part)]
                statements += found
                follows = bool(found)
    return Speech(tuple(statements), tuple(wishes))


def is_personal(statement: str) -> bool:
    return signs.has("personal", statement) or signs.has("lasting", statement)


def clauses(sentence: str) -> list[str]:
    ends = {match.end() for match in _CLAUSE_END.finditer(sentence)}
    ends |= {match.start() for match in signs.matches("joint", sentence)}
    return [sentence[start:end] for start, end in pairwise(sorted({0, *ends, len(sentence)}))]


def without_secrets(text: str) -> str:
    """Up to the first mention of one."""
    lines = (text[start:end] for start, end in sentences(text))
    return " ".join(takewhile(lambda line: not mentions_secret(line), lines))


def _without_blocks(text: str) -> str:
    kept: list[str] = []
    at = 0
    for _ in range(_MAX_BLOCKS):
        if not (opening := _BLOCK_START.search(text, at)):
            return "\n\n".join((*kept, text[at:]))
        kept.append(text[at : opening.start()])
        closing = f"</{opening[1]}>" if opening[1] else opening[0]
        end = text.rfind(closing, opening.end())
        at = len(text) if end < 0 else end + len(closing)
    return ""


def _wish_in(sentence: str) -> Wish | None:
    if not (found := max(signs.matches("forget", sentence), key=lambda match: len(match[0]), default=None)):
        return None
    # In some languages the verb comes last.
    rest = sentence[found.end() :] if terms(sentence[found.end() :]) else sentence[: found.start()]
    subject, *further = [clause.strip(" ,.!?。") for clause in clauses(rest) if _says_something(clause)] or [""]
    is_sweeping = signs.has("everything", found[0])
    # "Forget about Python, let's try Rust" only changes the subject.
    moves_on = further and not is_sweeping and not is_personal(subject) and len(terms(subject)) <= _TOPIC_TERMS
    return Wish(subject, is_sweeping) if subject and not moves_on else None


def asserted(sentence: str) -> Iterator[str]:
    """The runs of clauses that neither ask, nor set a task, nor tell of the moment."""
    parts = clauses(sentence)
    if question_share(sentence):
        parts = list(takewhile(lambda clause: not question_share(clause), parts[:-1]))
    is_lasting = signs.has("lasting", sentence)
    for is_kept, run in groupby(parts, lambda clause: is_lasting or not signs.has("passing", clause)):
        text = "".join(run).strip(" ,;，、—-")
        if is_kept and _says_something(text) and not holds_secret(text) and (is_lasting or not _is_momentary(text)):
            yield text


def _is_momentary(text: str) -> bool:
    """Small models call anything a fact, so this is not left to them."""
    return signs.has("momentary", text) and not (values(text) or signs.has("milestone", text))


def _says_something(text: str) -> bool:
    return bool(terms(signs.without("small_talk", text)))


def _may_be_about_user(statement: str) -> bool:
    if is_personal(statement) or not signs.has("subject", statement):
        return True
    return any(Cue.CORRECTION in marked.cues for marked in marked_sentences(statement))
