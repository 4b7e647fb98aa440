"""Holding the clients' records against the store's history. It shares no code with the product."""

import math
from collections import defaultdict

from tests.faults import tasks
from tests.faults.records import ACKNOWLEDGED, REFUSED, TROUBLE, Finding

# What other writers can rightly cause. They can never make an append fail.
_FAIR_REFUSALS = {
    "read": {"not_found"},
    "create": {"exists"},
    "replace": {"conflict"},
    "merge": {"conflict"},
    "delete": {"conflict"},
    "undo": {"conflict"},
    "edit": {"not_found", "ambiguous"},
    "move": {"not_found", "exists"},
}


def check(calls, changes):
    by_tag = {call.tag: call for call in calls}
    return [*_outcomes(calls, changes), *_effects(by_tag, changes), *_reads(by_tag, changes)]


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
    files, earlier = {}, {}
    for change in changes:
        if call := calls.get(change.tag):
            if call.action in ("replace", "delete") and files.get(call.arguments["path"]) != call.text:
                yield Finding(
                    "stale", f"{call} took away text that its client had not seen, in change {change.number}."
                )
            elif change.author != call.client or not _is_as_asked(call, change, files, earlier):
                yield Finding("wrong effect", f"Change {change.number} is not what {call} asked for.")
        files = _existing(files | change.after)
        earlier[change.number] = change


def _is_as_asked(call, change, files, earlier):
    path, content = call.arguments.get("path"), call.arguments.get("content")
    match call.action:
        case "create":
            return path not in files and change.after == {path: content}
        case "replace" | "delete":
            return change.after == {path: content}
        case "append":
            return change.after == {path: files.get(path, "") + content}
        case "edit":
            text, old = files.get(path, ""), call.arguments["old"]
            return text.count(old) == 1 and change.after == {path: text.replace(old, call.arguments["new"])}
        case "move":
            moves = {old: call.arguments["to"] + old[len(path) :] for old in files if f"{old}/".startswith(f"{path}/")}
            wanted = dict.fromkeys(moves) | {new: files[old] for old, new in moves.items()}
            return bool(moves) and not files.keys() & moves.values() and change.after == wanted
        case "merge":
            return list(change.after) == [path] and _carries_over(change, call.text, content)
        case "undo":
            number = call.arguments["change"]
            since = [earlier[later] for later in range(number + 1, change.number) if later in earlier]
            return number in earlier and _reverses(change, earlier[number], since)
    return False


def _reverses(undo, change, since):
    if len(change.after) == 1:
        (was,), (became,) = change.before.values(), change.after.values()
        texts = [(later.before[path], text) for later in since for path, text in later.after.items()]
        set_since = {field for old, new in texts for field in tasks.changed_fields(old, new)}
        return len(undo.after) == 1 and _carries_over(undo, became, was, set_since)
    # A move. The files go back as they are now, save any that someone has moved back already.
    left, arrived = _existing(undo.before), _existing(undo.after)
    went_back = left.keys() <= _existing(change.after).keys() and arrived.keys() <= _existing(change.before).keys()
    return bool(arrived) and went_back and sorted(left.values()) == sorted(arrived.values())


def _carries_over(change, old, new, set_since=()):
    """Whether a change to one file did to its tasks just what leads from the text `old` to `new`."""
    (before,), (after,) = change.before.values(), change.after.values()
    return tasks.is_carried_over(old, new, before, after, set_since)


def _reads(calls, changes):
    """Each read gave a text that was committed, and that no change acknowledged before the read had replaced."""
    spans, replaced = defaultdict(list), defaultdict(lambda: math.inf)
    for change in reversed(changes):
        call = calls.get(change.tag)
        for path, text in change.after.items():
            spans[path, text].append((call.started if call else 0, replaced[path]))
            if call and call.outcome == ACKNOWLEDGED:
                replaced[path] = min(replaced[path], call.ended)
    for call in calls.values():
        if call.action == "read" and (call.outcome == ACKNOWLEDGED or call.code == "not_found"):
            path = call.arguments["path"]
            at_first = [(0, replaced[path])] if call.text is None else []
            if not any(start < call.ended and call.started < end for start, end in spans[path, call.text] + at_first):
                yield Finding("wrong read", f"{call} gave what the file did not hold at that time.")


def _existing(files):
    return {path: text for path, text in files.items() if text is not None}
