"""Reads source code and the output of tools."""

import re
from itertools import chain

from proxy.text.memo import WordMemo

_CANDIDATE = re.compile(
    r"(?:\b[A-Za-z]:\\|(?<![\w.])(?:~|\.\.?)?/|(?<![\w.)\]])[.@])?\w++(?:(?:[-.\\]|/[.@]?|::)\w++)*+", re.A
)
_CODE_LIKE = re.compile(r"[_.\\]|::|^/|/.*/|[a-z][A-Z]|[A-Z]{2}[a-z]{2}|[A-Za-z]-?\d")
_NOISE = re.compile(
    r"[\d_.:/\\-]++(?:[A-Za-z]{0,7}|T[\d.-]++Z?)|(?:0x)?[\da-fA-F-]{7,}+|0x\w+|(?:\w\.)+\w|[\d.]+e-?\d+|\d+x\d+"
)
_BASE64 = re.compile(r"(?<![A-Za-z\d+/])[A-Za-z\d+/]{44,}")
_CLASS_CHANGE = re.compile(r"[a-z][A-Z\d]|\d[A-Za-z]")
_ESCAPES = re.compile(r"\x1b\[[\d;]{0,20}[A-Za-z]")
_URL_SCHEME = re.compile(r"\b[a-z]{2,8}://")

# Matched against lower-cased output to find the few lines worth a closer look.
_HINTS = (
    b"err|fail|exception|fatal|panic|traceback|not found|no such|denied|critical|cannot |n fault|not ok|\ne  |timed out"
    b"|refused|conflict|killed|undefined ref|not recognized|could not|aborted|no module|\0"
).split(b"|")
_FAILURE_MARK = re.compile("[✗✕×]")
_SOURCE = re.compile(
    r"\s*+(?:(?:\S{1,200}?[:-])?\d+[:\t|→-]|\d+ +\|?)?[+>-]?\s*+"
    r"(?:(?:raise|except|throw|catch|return|if|elif|else|def|class|import|from|assert|with|const|let|var|case)\b"
    r"|(?:self|this|console|log|logger|logging)\.|print\w*\(|echo |#(?!\d)|//|/\*|\* |[\"'`}])"
)
_TROUBLE = re.compile(
    r"^\s*+(?:Uncaught |Caused by: )?(?:[\w$]+\.)*+(?:[A-Z]\w*)?(?:Error|Exception)(?: \[\w+\])?:\s+\S"
    r"|^(?:[\w$]+\.)*+[A-Z]\w*(?:Error|Exception)\s*$|^Traceback \(most recent|^Exception in thread|^E {3}\s*+\S"
    r"|^(?:error|fatal|panic|fatal error)(?:\[\w+\])?: |^error [A-Za-z]|: (?:fatal |syntax )?error(?:\[\w+\])?[: ]"
    r"|\berror (?:TS|CS|C|MSB)\d+|^\s*+\d+:\d+\s+error\s|^npm (?:ERR!|error)|\*\*\* .*Error \d|\bpanicked at\b"
    r"|(?<![\w.'\"`=(])(?:ERROR|FATAL|CRITICAL|FAILED|FAIL|FAILURE)(?![\w'\"`,)(]|\s*=|:? 0\b)"
    r"|level\"?[=:] ?\"?(?:error|fatal)\b|\[(?:error|fatal)\]|^\s*+not ok \d|^\s*+[✗✕×] |^CONFLICT \("
    r"|(?<![\w.])[1-9]\d* (?:tests? )?(?:failed|failing|errors?(?= in | generated|[.,]|$))\b"
    r"|\b(?:[Ff]ailures|Errors): [1-9]"
    r"|command not found|: not found$|No such file or directory|: No such file|Permission denied|Segmentation fault"
    r"|Connection refused|is not recognized as|undefined reference to|: No module named|^Killed$|^Aborted\b"
    r"|^[\w./-]+: cannot |^(?:Failed to|Could not|Cannot) \w|^(?:Build|Compilation|Command) (?:failed|timed out)"
)
_JSON_TROUBLE = re.compile(r'\s*\{\s*"error": ?(?:"[^"]|\{\s*")')
_LINE_REACH = 400

_EXIT_CODE = re.compile(
    r"<(?:return_?code|exit_?code)>\s*(-?\d+)"
    r"|^[ \t\[(<]{0,8}(?:error: )?(?:the )?(?:(?:process|command|program|script) )?"
    r"(?:(?:exited|finished|failed|completed|terminated|returned) (?:with )?(?:non-zero )?(?:exit |return )?"
    r"(?:code|status)|exit[ _]?(?:code|status)|return[ _]?code)(?:: {0,2}|[= ])(-?\d+)(?=[\s\]).,>:]|$)"
    r"|[\"'](?:exit_?code|return_?code|exit_status)[\"']: ?(-?\d+)",
    re.IGNORECASE | re.MULTILINE,
)
_EDGE = 600
# A log that was read successfully holds these too, so they do not show that the call itself failed.
_LOG_RECORD = re.compile(r"\W{0,2}(?:\d{4}[-/]\d\d|\d\d:\d\d:\d\d|\w{3} +\d+ \d\d:)|\{")


def identifiers(text: str) -> list[str]:
    """Every occurrence of a path or a code-like name, in order."""
    return list(chain.from_iterable(map(_names_in_word, text.split())))


def _names(word: str) -> tuple[str, ...]:
    if len(word) < 5 or _is_base64(word):
        return ()
    if "\x1b" in word:
        word = _ESCAPES.sub(" ", word)
    if "://" in word:
        word = _URL_SCHEME.sub(" ", word)
    if "\\" in word and ":\\" not in word:
        word = word.replace("\\n", " ").replace("\\t", " ")
    word = word.replace("</", " ")
    return tuple(name for name in _CANDIDATE.findall(word) if 5 <= len(name) <= 120 and _is_name(name, word))


def _is_base64(word: str) -> bool:
    run = _BASE64.search(word)
    return run is not None and sum(map(str.isupper, run[0])) * 4 > len(run[0]) and not run[0].isalpha()


def _is_name(name: str, word: str) -> bool:
    if not _CODE_LIKE.search(name):
        if "-" not in name and "/" not in name:
            return False
        # "left-pad" and "well-known" look alike, so one joint counts only when it is quoted or a flag.
        marked = len(word) < 200 and any(lead + name in word for lead in ("`", '"', "'", "--"))
        if not (marked or name.count("-") > 1 or name.startswith("@") or word.endswith("/")):
            return False
    if _NOISE.fullmatch(name) or not name.strip("_"):
        return False
    return len(name) < 20 or "." in name or len(_CLASS_CHANGE.findall(name)) * 9 < len(name) * 2


_names_in_word = WordMemo(_names).__getitem__


def trouble_lines(text: str) -> list[tuple[int, int]]:
    """The lines of a tool's output that report an error or a failure."""
    # Unlike lower-casing the text itself, this keeps every offset. Failure marks become the hint "\0".
    plain = text if text.isascii() else _FAILURE_MARK.sub("\0", text)
    lowered = plain.encode("ascii", "replace").lower()
    starts = {0}
    for hint in _HINTS:
        at = lowered.find(hint)
        while at >= 0:
            inside = at + len(hint) - 1
            starts.add(lowered.rfind(b"\n", 0, inside) + 1)
            end = lowered.find(b"\n", inside)
            at = lowered.find(hint, end) if end >= 0 else -1
    spans = []
    for start in sorted(starts):
        end = text.find("\n", start)
        line = text[start : end if end >= 0 else len(text)].rstrip()
        head = _ESCAPES.sub("", line[:_LINE_REACH])
        if (_TROUBLE.search(head) and not _SOURCE.match(head)) or _JSON_TROUBLE.match(head):
            spans.append((start, start + len(line)))
    return spans


def failed(output: str) -> bool:
    """Whether a tool's output says that the call failed. A stated exit code decides."""
    # Harnesses state the code before or after the output; one in the middle is quoted material.
    for edge in (output[:_EDGE], output[-_EDGE:]):
        if stated := _EXIT_CODE.search(edge):
            return bool(stated[stated.lastindex or 0].strip("-0"))
    if _JSON_TROUBLE.match(output):
        return True
    return any(not _LOG_RECORD.match(output, start) for start, _ in trouble_lines(output))
