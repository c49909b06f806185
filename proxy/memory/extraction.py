"""A model proposes facts from a turn, and only what the user's words bear out is kept."""

from typing import NamedTuple

from proxy.conversation.items import Kind
from proxy.memory.asking import STRING, ask, quoted, shape
from proxy.memory.content import is_standing, tidied
from proxy.memory.speech import asserted, clauses, is_personal
from proxy.memory.turns import Turn
from proxy.models.calls import Helper
from proxy.text import signs
from proxy.text.cues import question_share
from proxy.text.secrets import holds_secret
from proxy.text.wording import adds_values, is_negated, normalised, terms
from proxy.vectors.language import is_foreign
from proxy.wire.content import string

_PROPOSAL = shape(quote=STRING, memory=STRING, kind={"type": "string", "enum": ["fact", "instruction", "passing"]})
_TOKENS_PER_FACT = 100
# A paraphrase may bring in this many words of its own, as in "works as a nurse" for "I'm a nurse".
_FREE_TERMS = 1


class Fact(NamedTuple):
    content: str
    standing: bool
    said_as: str  # the user's sentence


async def propose(helper: Helper, turn: Turn, most: int) -> list[object]:
    earlier = "".join(f"\nEARLIER, {kind.value}: {quoted(text)}" for kind, text in turn.earlier)
    words = quoted(" ".join(turn.speech.statements))
    return await ask(helper, "extract", "memories", _PROPOSAL, _TOKENS_PER_FACT * most, earlier=earlier, words=words)


def borne_out(proposals: list[object], turn: Turn) -> list[Fact]:
    facts = (_fact(proposal, turn) for proposal in proposals if isinstance(proposal, dict))
    return list({normalised(fact.content): fact for fact in facts if fact}.values())


def _fact(proposal: dict[str, object], turn: Turn) -> Fact | None:
    content, kind = tidied(string(proposal.get("memory"))), proposal.get("kind")
    source = _source(string(proposal.get("quote")), turn.speech.statements)
    # Small models answer in English, whatever they are told.
    is_translated = is_foreign(source) and bool(terms(content)) and not is_foreign(content)
    if kind == "passing" or not (is_translated or terms(content) & terms(source)) or holds_secret(content):
        return None
    if is_translated and not any(asserted(content)):  # the rules are fullest in English
        return None
    # The memory may draw on more sentences than it quotes.
    further = terms(content) - terms(source)
    source = " ".join(each for each in turn.speech.statements if each in source or terms(each) & further)
    if is_translated or not _is_faithful(content, source, turn):
        # The model chose the sentence, but its wording cannot be trusted.
        if not is_personal(source):
            return None
        content = source
    if signs.has("passing", content) and not signs.has("lasting", content):
        return None
    is_instruction = kind == "instruction" and (signs.has("lasting", source) or not signs.has("personal", source))
    return Fact(content, is_instruction or is_standing(content), source)


def _source(quote: str, statements: tuple[str, ...]) -> str:
    """The statements that a quote is from. Empty if it is not the user's."""
    wanted = normalised(quote).strip("\"' ")
    if not terms(wanted):
        return ""
    if whole := next((statement for statement in statements if wanted in normalised(statement)), None):
        return whole
    # It may run over several, and over clauses that were left out between them.
    covered = [statement for statement in statements if normalised(statement) in wanted]
    return " ".join(covered) if terms(wanted) <= terms(" ".join(covered)) else ""


def _is_faithful(content: str, source: str, turn: Turn) -> bool:
    stated = terms(content)
    said = " ".join((*turn.speech.statements, *(text for kind, text in turn.earlier if kind is Kind.USER)))
    clause = max(clauses(source), key=lambda part: len(terms(part) & stated))
    own = stated - terms(source)
    return (
        len(own) <= _FREE_TERMS
        and not (own and adds_values(clause, content))
        and signs.has("second_person", content) <= signs.has("second_person", source)
        and not adds_values(content, said)
        and is_negated(content) == is_negated(clause)
        and _people(clause) <= stated
        and _people(content) <= terms(said)
        and not question_share(content)
        and (" " in content or not content.isascii())
    )


def _people(text: str) -> frozenset[int]:
    return terms(" ".join(match[0] for match in signs.matches("others", text)))
