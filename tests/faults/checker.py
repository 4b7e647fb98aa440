"""Holding the clients' records against the store's history. It shares no code with the product."""

import math
from bisect import bisect_left
from collections import defaultdict
from itertools import accumulate, permutations

from tests.faults import tasks
from tests.faults.records import ACKNOWLEDGED, REFUSED, TROUBLE, UNKNOWN, Finding
from tests.faults.workload import is_on_disk

# What other writers can rightly cause. They can never make an append fail.
_FAIR_REFUSALS = {
    "read": {"not_found"},
    "create": {"exists"},
    "replace": {"conflict"},
    "merge": {"conflict"},
    "delete": {"conflict"},
    "undo": {"conflict"},
    "edit": {"not_found", "ambiguous"},
    "edits": {"not_found", "ambiguous"},
    "move": {"not_found", "exists"},
}


def check(calls, changes):
    by_tag = {call.tag: call for call in calls}
    return [*_outcomes(calls, changes), *_effects(by_tag, changes), *_reads(by_tag, changes)]


def check_disk(changes, on_disk):
    """The real folder holds what history ends with, and nothing else."""
    wanted = _existing({path: text for change in changes for path, text in change.after.items() if is_on_disk(path)})
    for path in sorted(wanted.keys() | on_disk.keys()):
        if wanted.get(path) != on_disk.get(path):
            yield Finding("wrong disk", f"{path} on the disk is not what history ends with.")


def _outcomes(calls, changes):
    """Each acknowledged change is there once, no refused one is, and one with no answer at most once."""
    made = defaultdict(list)
    for change in changes:
        made[change.tag].append(change.number)
    for call in calls:
        numbers = made.pop(call.tag, [])
        # Deleting a file that has gone succeeds, and is no change.
        promised = [] if not call.writes or (call.action == "delete" and not call.change) else [call.change]
        if len(numbers) > 1:
            yield Finding("repeated", f"{call} was made as each of the changes {numbers}.")
        elif call.outcome == REFUSED and numbers:
            yield Finding("refused but made", f"{call} was refused with {call.code}, and is change {numbers[0]}.")
        elif call.outcome == ACKNOWLEDGED and numbers != promised:
            yield Finding("lost", f"{call} was acknowledged as change {call.change}. History has {numbers or 'none'}.")
        if call.code and call.code not in TROUBLE | _FAIR_REFUSALS.get(call.action, set()):
            yield Finding("wrongly refused", f"{call} was refused with {call.code}: {call.message}")
    for tag, numbers in made.items():
        yield Finding("unasked", f"No client asked for {tag}, which is change {numbers[0]}.")


def _effects(calls, changes):
    """Each change did what its call asked to the files as they then were, and nothing else."""
    files, earlier, made_at = {}, {}, {}
    for change in changes:
        if call := calls.get(change.tag):
            seen = {path: files[path] for path in files.keys() - _made_meanwhile(call, change, made_at)}
            made_at |= dict.fromkeys(change.after.keys() - files.keys(), call.ended)
            if call.action in ("replace", "delete") and files.get(call.arguments["path"]) != call.text:
                yield Finding(
                    "stale", f"{call} took away text that its client had not seen, in change {change.number}."
                )
            elif change.author != call.client or not _is_as_asked(call, change, seen, earlier, calls):
                yield Finding("wrong effect", f"Change {change.number} is not what {call} asked for.")
        files = _existing(files | change.after)
        earlier[change.number] = change


def _made_meanwhile(call, change, made_at):
    """The stored files that a move to the real folder may leave behind, as they were made while it was under way."""
    if call.action != "move" or not is_on_disk(call.arguments["to"]):
        return set()
    late = {path for path, time in made_at.items() if time > call.started and not is_on_disk(path)}
    return late - change.after.keys()


def _is_as_asked(call, change, files, earlier, calls):
    path, content = call.arguments.get("path"), call.arguments.get("content")
    match call.action:
        case "create":
            return path not in files and change.after == {path: content}
        case "replace" | "delete":
            return change.after == {path: content}
        case "append":
            return change.after == {path: files.get(path, "") + content}
        case "edit" | "edits":
            edits = call.arguments.get("edits", [call.arguments])
            if _may_be_half_made(call, change):
                # That half is recorded later, when the other files may no longer hold what their edits quote.
                edits = [edit for edit in edits if edit["path"] in change.after]
            return change.after == _edited(files, edits)
        case "move":
            moves = {old: call.arguments["to"] + old[len(path) :] for old in files if f"{old}/".startswith(f"{path}/")}
            wanted = dict.fromkeys(moves) | {new: files[old] for old, new in moves.items()}
            is_kept = all(new in change.after for old, new in moves.items() if old in change.after)
            is_made = change.after == wanted or (is_kept and _is_part(call, change, wanted))
            return bool(moves) and not files.keys() & moves.values() and is_made
        case "merge":
            return list(change.after) == [path] and _carries_over(change, call.text, content)
        case "undo":
            number = call.arguments["change"]
            since = [earlier[later] for later in range(number + 1, change.number) if later in earlier]
            deleted_since = _deleted_by(
                later for later in since if getattr(calls.get(later.tag), "action", "") != "undo"
            )
            return number in earlier and _reverses(
                change, earlier[number], since, deleted_since, files, _may_be_half_made(call, change)
            )
    return False


def _edited(files, edits):
    """The text of each file after the edits, or None if one of them has no single place."""
    texts = {}
    for edit in edits:
        text = texts.get(edit["path"], files.get(edit["path"], ""))
        if text.count(edit["old"]) != 1:
            return None
        texts[edit["path"]] = text.replace(edit["old"], edit["new"])
    return texts


def _may_be_half_made(call, change):
    """A disk has no transactions. Of a call that got no answer, only some steps in the real folder may be made."""
    return call.outcome == UNKNOWN and all(map(is_on_disk, change.after))


def _is_part(call, change, wanted):
    return _may_be_half_made(call, change) and change.after.items() <= wanted.items()


def _deleted_by(changes):
    """The titles of the tasks that these changes took out of a file, and left the file there."""
    texts = [(change.before[path], text) for change in changes for path, text in change.after.items() if text]
    return {title for old, new in texts for title in tasks.parse(old).keys() - tasks.parse(new).keys()}


def _reverses(undo, change, since, deleted_since, files, may_be_half_made):
    if len(change.after) > 1 and None in change.after.values():
        return _moves_back(undo, change, files, may_be_half_made)
    texts = [(later.before[path], text) for later in since for path, text in later.after.items()]
    set_since = {field for old, new in texts for field in tasks.changed_fields(old, new)}

    def takes_back(path, before, after):
        return tasks.is_carried_over(change.after[path], change.before[path], before, after, set_since, deleted_since)

    # The files may have moved since, so any of them may be the one that is now at a path of the undo.
    for paths in permutations(change.after, len(undo.after)):
        if all(
            takes_back(path, undo.before[now], undo.after[now]) for path, now in zip(paths, undo.after, strict=True)
        ):
            left_out = change.after.keys() - paths
            were_back = all(any(takes_back(path, text, text) for text in (*files.values(), None)) for path in left_out)
            if were_back or may_be_half_made:
                return bool(paths)
    return False


def _moves_back(undo, move, files, may_be_half_made):
    """The files go back as they are now, save any that someone has moved back already."""
    left, arrived = _existing(undo.before), _existing(undo.after)
    went_back = left.keys() <= _existing(move.after).keys() and arrived.keys() <= _existing(move.before).keys()
    if may_be_half_made and not left:
        # They have reached the real folder, and not left the store.
        left = {path: files[path] for path in move.after if path in files and files[path] in arrived.values()}
    return bool(arrived) and went_back and sorted(left.values()) == sorted(arrived.values())


def _carries_over(change, old, new):
    """Whether a change to one file did to its tasks just what leads from the text `old` to `new`."""
    (before,), (after,) = change.before.values(), change.after.values()
    return tasks.is_carried_over(old, new, before, after)


def _reads(calls, changes):
    """Each read gave a text that was committed, and that no change acknowledged before the read had replaced."""
    spans, replaced = defaultdict(list), defaultdict(lambda: math.inf)
    for change in reversed(changes):
        call = calls.get(change.tag)
        for path, text in change.after.items():
            spans[path, text].append((call.started if call else 0, replaced[path]))
            if call and call.outcome == ACKNOWLEDGED:
                replaced[path] = min(replaced[path], call.ended)
    held, unsettled = {}, _Spans(_unsettled_times(calls, changes))
    for call in calls.values():
        if call.action == "read" and (call.outcome == ACKNOWLEDGED or call.code == "not_found"):
            path = call.arguments["path"]
            if (path, call.text) not in held:
                at_first = [(0, replaced[path])] if call.text is None else []
                held[path, call.text] = _Spans(spans[path, call.text] + at_first)
            if not held[path, call.text].overlap(call) and not (is_on_disk(path) and unsettled.overlap(call)):
                yield Finding("wrong read", f"{call} gave what the file did not hold at that time.")


def _unsettled_times(calls, changes):
    """When the disk may show a change that is then taken back: from a disturbed write until the folder's next change."""
    on_disk = [calls.get(change.tag) for change in changes if any(map(is_on_disk, change.after))]
    settled = sorted((call.started, call.ended) for call in on_disk if call and call.outcome == ACKNOWLEDGED)
    for call in calls.values():
        if call.writes and call.disturbed and call.outcome != ACKNOWLEDGED and _may_touch_disk(call):
            following = bisect_left(settled, (call.ended,))
            yield call.started, settled[following][1] if following < len(settled) else math.inf


def _may_touch_disk(call):
    paths = [edit["path"] for edit in call.arguments.get("edits", [])]
    paths += [call.arguments.get("path", ""), call.arguments.get("to", "")]
    return call.action == "undo" or any(map(is_on_disk, paths))


class _Spans:
    """Stretches of time, each a start and an end. Asking takes no longer for many of them than for a few."""

    __slots__ = ("_latest_ends", "_starts")

    def __init__(self, spans):
        spans = sorted(spans)
        self._starts = [start for start, _ in spans]
        self._latest_ends = list(accumulate((end for _, end in spans), max))

    def overlap(self, call):
        begun = bisect_left(self._starts, call.ended)
        return begun > 0 and call.started < self._latest_ends[begun - 1]


def _existing(files):
    return {path: text for path, text in files.items() if text is not None}
