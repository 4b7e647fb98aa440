"""What a run did and found, for a person."""

import json
from collections import Counter
from dataclasses import asdict

from tests.faults.records import ACKNOWLEDGED, REFUSED, UNKNOWN
from tests.faults.workload import TOOLS

_FINDINGS_SHOWN = 3
_OUTCOMES = (ACKNOWLEDGED, REFUSED, "unknown, made", "unknown, not made")


def summary(run):
    made = {change.tag for change in run.changes}

    def outcomes(calls):
        counts = Counter(c.outcome if c.outcome != UNKNOWN else _OUTCOMES[2 + (c.tag not in made)] for c in calls)
        return [counts[outcome] for outcome in _OUTCOMES]

    by_action = [[action, *outcomes(call for call in run.calls if call.action == action)] for action in TOOLS]
    by_fault = []
    for kind in sorted({strike.kind for strike in run.strikes}):
        struck = [strike.writes for strike in run.strikes if strike.kind == kind]
        writes = [call for calls in struck for call in calls]
        by_fault.append([kind.replace("_", " "), len(struck), sum(map(bool, struck)), *outcomes(writes)])
    hits = sum(bool(strike.writes) for strike in run.strikes)
    return "\n\n".join(
        [
            f"{run.plan.store}, seed {run.plan.seed}: {run.operations:,} operations and {len(run.changes):,} changes in"
            f" {run.seconds:.0f} seconds.\n{len(run.strikes):,} faults, of which {hits:,} hit a write, disturbed"
            f" {len(run.calls) - run.operations:,} more calls.",
            _table(["call", *_OUTCOMES], by_action),
            _table(["fault", "made", "hit", f"writes hit: {_OUTCOMES[0]}", *_OUTCOMES[1:]], by_fault),
            _findings(run.findings) or "Nothing was found.",
        ]
    )


def save_evidence(run, folder):
    for name, records in (("calls", run.calls), ("changes", run.changes), ("findings", run.findings)):
        (folder / f"{name}.jsonl").write_text("".join(f"{json.dumps(asdict(record))}\n" for record in records))
    for server in run.servers:
        (folder / f"{server.name}.log").write_text("".join(server.log))


def _findings(findings):
    lines = []
    for kind, count in Counter(finding.kind for finding in findings).items():
        lines.append(f"Found, {kind}: {count:,}")
        lines += [f"  {finding.detail}" for finding in findings if finding.kind == kind][:_FINDINGS_SHOWN]
    return "\n".join(lines)


def _table(heads, rows):
    cells = [heads, *([name, *(f"{count:,}" for count in counts)] for name, *counts in rows)]
    first, *widths = (max(map(len, column)) for column in zip(*cells, strict=True))
    return "\n".join("  ".join([name.ljust(first), *map(str.rjust, rest, widths)]) for name, *rest in cells)
