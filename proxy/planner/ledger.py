"""The account of folded tool work: the plan, open errors, files, commands, and names that may be needed again."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

from proxy.conversation.items import Item, Kind, per_item, transcript
from proxy.planner.archive import Archive
from proxy.planner.quoting import defuse, one_line
from proxy.planner.selection import Count
from proxy.planner.steps import Step, command_of, is_plan, trouble
from proxy.text.code import identifiers

HEADING = "Ledger of the folded tool work (from calls and their output, not the user's words):"

_OPEN_ERRORS = 3
# Cumulative shares of the ledger's room. Names take the rest.
_PLAN_SHARE, _ERROR_SHARE, _FILE_SHARE, _STEP_SHARE = 0.15, 0.22, 0.32, 0.45
# A name that the model wrote is far likelier to be needed again than one that it was shown.
_WRITTEN, _SHOWN = 6.0, 1.0
_MAX_NAMES_SHOWN = 2000


class _Page:
    def __init__(self, count: Count) -> None:
        self.count, self.lines, self.tokens = count, [HEADING], count(HEADING)

    def section(self, title: str, newest_first: Iterable[str], limit: float) -> None:
        kept, tokens = [], self.tokens + self.count(title) + 1
        for line in newest_first:
            if tokens + (cost := self.count(line) + 1) > limit:
                break
            kept.append(line)
            tokens += cost
        if kept:
            self.lines += [title, *reversed(kept)]
            self.tokens = tokens


def write_ledger(archive: Archive, cut: int, later: Sequence[Step], at_hand: str, count: Count, room: float) -> str:
    """`later` are the steps after the cut, and `at_hand` is text that the prompt has anyway."""
    steps = [step for step in archive.steps if step.result < cut]
    if not steps:
        return ""
    page, items = _Page(count), archive.items
    if not any(is_plan(step.call) for step in later):
        plans = [step for step in steps if is_plan(step.call)][-1:]
        lines = (f"- {s.position + 1} {one_line(s.call.text, int(2.5 * _PLAN_SHARE * room))}" for s in plans)
        page.section("Latest plan:", lines, page.tokens + _PLAN_SHARE * room)
    latest = sorted({step.call.text: step for step in steps if not is_plan(step.call)}.values(), reverse=True)
    errors = _open_errors(latest, later)
    page.section(
        "Failed, and not run successfully since:", (_step_line(items, s, 3) for s in errors), _ERROR_SHARE * room
    )
    page.section("Files:", _file_lines(steps), _FILE_SHARE * room)
    others = (step for step in latest if step not in errors and (step.failed or not (step.reads or step.changes)))
    page.section("Other steps:", (_step_line(items, step, 1) for step in others), _STEP_SHARE * room)
    known = "\n".join((at_hand, *page.lines))
    page.section(
        "Names, by where they appeared:", _name_lines(archive, cut, known, count, room - page.tokens - 12), room
    )
    return "\n".join(page.lines) if len(page.lines) > 1 else ""


def _open_errors(latest: list[Step], later: Sequence[Step]) -> list[Step]:
    rerun = {step.call.text for step in later}
    return [step for step in latest if step.failed and step.call.text not in rerun][:_OPEN_ERRORS]


def _what_ran(step: Step, length: int) -> str:
    subject = command_of(step.call) or " ".join((*step.changes, *step.reads))
    return one_line(f"{step.call.name}: {subject}" if subject else step.call.text, length)


def _step_line(items: Sequence[Item], step: Step, detail: int) -> str:
    result = items[step.result]
    telling = [result.text[start:end] for start, end in trouble(result)[-detail:]] if step.failed else []
    ending = [line for line in result.text[-400:].splitlines() if line.strip() and not line.startswith("<")][-1:]
    shown = " / ".join(one_line(line, 160 if step.failed else 80) for line in telling or ending)
    outcome = "FAILED" if step.failed else "ok"
    return f"- {step.position + 1} {_what_ran(step, 140)} -> {outcome}" + (f" | {shown}" if shown else "")


def _file_lines(steps: list[Step]) -> Iterator[str]:
    """Changed files come first when room is short."""
    read = {path: step.position for step in steps if not step.failed for path in step.reads}
    changed = {path: step.position for step in steps if not step.failed for path in step.changes}
    for path in sorted(read | changed, key=lambda path: (changed.get(path, -1), read.get(path, -1)), reverse=True):
        facts = [f"{verb} {at[path] + 1}" for verb, at in (("read", read), ("changed", changed)) if path in at]
        yield f"- {one_line(path, 200)} ({', '.join(facts)})"


@per_item
def _names(item: Item) -> Counter[str]:
    return Counter(identifiers(transcript(item)))


def _ranked_names(archive: Archive, cut: int) -> list[tuple[str, int]]:
    """Names by use and recency, each with the position where it counted most."""
    scores: dict[str, float] = defaultdict(float)
    homes: dict[str, tuple[float, int]] = {}
    for position, item in enumerate(archive.items[:cut]):
        if not (names := _names(item)):
            continue
        # One name among thousands in a listing is unlikely to matter.
        weight = _SHOWN / (1 + len(names) / 60) if item.kind is Kind.RESULT else _WRITTEN
        weight *= 0.25 + 1 / (1 + (cut - position) / 40)
        for name, uses in names.most_common(_MAX_NAMES_SHOWN):
            scores[name] += (gain := weight * uses**0.3)
            homes[name] = max(homes.get(name, (0, 0)), (gain, position))
    return [(name, homes[name][1]) for name in sorted(scores, key=lambda name: -scores[name] / (len(name) + 12))]


def _name_lines(archive: Archive, cut: int, known: str, count: Count, room: float) -> list[str]:
    places: dict[int, str] = {}
    for step in archive.steps:
        files = step.changes or step.reads
        places[step.position] = places[step.result] = one_line(files[0], 200) if files else f"step {step.position + 1}"
    groups: dict[str, list[str]] = defaultdict(list)
    have = set(identifiers(known)) | archive.statements.stale.keys()
    for name, position in _ranked_names(archive, cut):
        if name in have:
            continue
        place = places.get(position, f"message {position + 1}")
        room -= count(f" {name}") + (0 if place in groups else count(f"- {place}:") + 1)
        if room < 0:
            break
        groups[place].append(name)
    return [f"- {place}: {defuse(' '.join(names))}" for place, names in reversed(groups.items())]
