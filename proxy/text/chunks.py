"""Cuts text at its own boundaries."""

import re
from bisect import bisect_right
from functools import cache
from itertools import groupby

from proxy.text import lexicon

_SPACED_STOPS = ".!?…"
_TIGHT_STOPS = "。！？｡؟۔।॥။។።"
_CLOSERS = r"""["'”’»)\]*_」』）】]{0,4}+"""

# Each of these matches from the newline before a place to cut.
_SECTION = re.compile(
    r"\n(?:diff --git .*(?:\n(?:index|new|deleted|old|similarity|rename|---|\+\+\+) .*){0,8}(?:\n@@)?"
    r"|--- .*\n\+\+\+ .*(?:\n@@)?|@@ |commit [0-9a-f]{7}|[=_-]{3,}+ \S|={20}|(?:FAIL|ERROR): \w+ \(|=== RUN"
    r"|(?:(?:@\w|#\[|//|/\*| \*|# ).*\n){0,12}"
    r"(?:def|class|async|function|export|func|fn|pub|impl|struct|enum|interface|public|private|static) |#{1,6} )"
)
_PARAGRAPH = re.compile(r"\n\r?\n(?=\S)")
_RECORD = re.compile(r"\n(?![\s})\]]|Traceback \(|Caused by|[\w.]{0,80}(?:Error|Exception)\b)")
_FENCE = re.compile(r"^[ \t]{0,8}(`{3,}+|~{3,}+)([^`\n]*+)$\n?", re.MULTILINE)

_MACHINE_LINE = re.compile(
    r"[ \t]|[\[{<+$]|-\S|\d+[-:/]\d|\w{3} +\d+ \d\d:|[A-Z]\d{4} |\S{1,200}?:\d|\w+=|E  "
    r"|.{0,60}?\b(?:TRACE|DEBUG|INFO|WARN|WARNING|ERROR|FATAL|FAILED|PASSED)\b"
)
_LAST_INNER_BLOCK = re.compile(r"(?s).*\n(?:[ \t]{0,12}[}\]],?)?\r?\n")
_LAST_JSON_ITEM = tuple(
    re.compile(rf"(?s).*{end}") for end in (r"[}\]], ?(?=[{\[])", r'[}\]], ?(?=")', r', ?(?="[^"]{0,60}":|")', r"\\n")
)
_LAST_PAUSE = re.compile(r"(?s).*[\s，、；,;]")


def sentences(text: str) -> list[tuple[int, int]]:
    """Sentences or lines, without the white space around them."""
    spans = []
    start = 0
    for end in (*map(re.Match.end, _sentence_end().finditer(text)), len(text)):
        piece = text[start:end].lstrip()
        if piece:
            start = end - len(piece)
            spans.append((start, start + len(piece.rstrip())))
        start = end
    return spans


def passages(text: str, max_chars: int) -> list[tuple[int, int]]:
    """Spans that cover the text exactly. One may reach twice `max_chars` to keep a sentence or a line whole."""
    size = max(max_chars, 1)
    if len(text) <= size:
        return [(0, len(text))] if text else []
    cutter = _Cutter(text, size)
    spans = []
    start = 0
    while len(text) - start > size:
        end = cutter.cut(start)
        spans.append((start, end))
        start = end
    if start < len(text):
        spans.append((start, len(text)))
    return spans


class _Cutter:
    """Picks the strongest boundary that leaves a passage reasonably full."""

    def __init__(self, text: str, size: int) -> None:
        self.text = text
        self.size = size
        # The leading 0 gives every search for "the last one so far" an answer.
        self.sections = [0, *[match.start() + 1 for match in _SECTION.finditer(text)]]
        self.paragraphs = [0, *map(re.Match.end, _PARAGRAPH.finditer(text))]
        self.records: list[int] = []
        self.fences = _fence_edges(text) if "```" in text or "~~~" in text else []

    def cut(self, start: int) -> int:
        limit = start + self.size
        floor = start + self.size // 3
        fenced = False
        if self.fences and (passed := bisect_right(self.fences, limit)):
            edge = self.fences[passed - 1]
            fenced = passed % 2 == 1
            if edge > floor or (fenced and edge > start and self.fences[passed] - edge <= self.size):
                return edge
        section = self.sections[bisect_right(self.sections, limit) - 1]
        if section > floor or (section > start and self.text.startswith("diff --git", section)):
            return section
        paragraph = self.paragraphs[bisect_right(self.paragraphs, limit) - 1]
        if paragraph > floor:
            return paragraph
        return self._at_line(start, floor, limit, fenced) or self._within_line(start, floor, limit)

    def _at_line(self, start: int, floor: int, limit: int, fenced: bool) -> int:
        """A cut between lines, or 0 if the line at the limit should be cut instead."""
        text = self.text
        line = text.rfind("\n", start, limit) + 1
        if line:
            if not self.records:
                self.records = [0, *map(re.Match.end, _RECORD.finditer(text)), len(text)]
            following = bisect_right(self.records, limit)
            record = self.records[following - 1]
            if record > floor or (start < record < line and self.records[following] - record <= self.size):
                return record
            if line > floor:
                block = _LAST_INNER_BLOCK.match(text, floor, limit)
                return block.end() if block else line
        elif start == 0 or text[start - 1] == "\n":
            line = start
        else:
            return 0
        if not fenced and not _MACHINE_LINE.match(text, line, line + 250):
            return 0
        if line > start:
            return line
        reach = start + 2 * self.size
        return text.find("\n", limit, reach) + 1 or (len(text) if len(text) <= reach else 0)

    def _within_line(self, start: int, floor: int, limit: int) -> int:
        text = self.text
        if text.find('":', start, limit) >= 0 or text.find('","', start, limit) >= 0:
            for pattern in _LAST_JSON_ITEM:
                item = pattern.match(text, start + self.size // 8, limit + 1)
                if item and item.end() <= limit:
                    return item.end()
        reach = limit + self.size
        best = 0
        # The slack lets the pattern see what follows a stop.
        for stop in _sentence_end().finditer(text, start, reach + 16):
            end = stop.end()
            if end > limit:
                if end <= reach and best <= start + self.size // 8:
                    return end
                break
            best = end
        if best:
            return best
        if len(text) <= reach:
            return len(text)
        pause = _LAST_PAUSE.match(text, floor, limit)
        return pause.end() if pause else limit


def _fence_edges(text: str) -> list[int]:
    """Where fenced blocks start and end, alternately."""
    edges = []
    opener = ""
    for fence in _FENCE.finditer(text):
        if not opener:
            opener = fence[1]
            edges.append(fence.start())
        elif fence[1].startswith(opener) and not fence[2].strip():
            opener = ""
            edges.append(fence.end())
    return [*edges, len(text)] if opener else edges


def _not_after(name: str) -> str:
    """Look-behinds against a list of abbreviations, one per length since each must have a fixed width."""
    ordered = sorted(set(lexicon.words(name)), key=lambda word: (len(word), word))
    return "".join(rf"(?<!\b(?i:{'|'.join(map(re.escape, group))})\.)" for _, group in groupby(ordered, len))


@cache
def _sentence_end() -> re.Pattern[str]:
    months = "|".join(lexicon.words("after_ordinal")) or "(?!)"
    full_stop = (
        rf"(?<=\.)(?=[\W_]){_not_after('abbreviation')}(?<!\s[A-HJ-ZА-ЮЁ]\.)(?<!\b\w\.[^\W\d]\.)"
        rf"(?:(?! \d)|{_not_after('before_number')})"
        r"(?<!^\d\.)(?<!^\d\d\.)(?<!^  \d\.)"
        rf"(?!(?<=\d\.) (?i:{months}))(?!(?<=\.\d\d\.) [a-zа-я])"
    )
    return re.compile(
        rf"[\n{_SPACED_STOPS}{_TIGHT_STOPS}](?:(?<=\n)"
        rf"|(?:(?<=[!?…])|{full_stop}){_CLOSERS}(?:[ \t\r\xa0]{{1,8}}+\n?|\n)"
        rf"|(?:(?<=[{_TIGHT_STOPS}])|(?<=[^\x00-\u2fff][!?]))(?![!?{_TIGHT_STOPS}]){_CLOSERS} ?\n?)",
        re.MULTILINE,
    )
