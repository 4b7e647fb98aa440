"""Turning the file of MCP's reference memory server into notes, one for each entity.

Each line of that file is JSON: an entity with its `name`, `entityType` and `observations`, or a relation with its
`from`, `to` and `relationType`.
"""

import json
import re
import unicodedata
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

from agentshelf import disk, paths
from agentshelf.errors import ShelfError
from agentshelf.reports import ImportReport
from agentshelf.text import encoding, frontmatter
from agentshelf.text.display import clip, head, one_line, size
from agentshelf.transfer.moving_in import Incoming

FOLDER = "knowledge/entities"
"""Where the notes go by default."""

MOST_BYTES = 64 * 2**20

_STEM_BYTES = 120
_KEPT_IN_NAMES = " _-.,'&+@"
_LINK_TEXT_MARKS = re.compile(r"[\\\[\]`<]")
_SURROGATE = re.compile("[\ud800-\udfff]")


@dataclass(slots=True)
class _Entity:
    """`stem` is its note's name, less `.md`. `facts` are its observations and then its relations, each once."""

    name: str
    kind: str
    stem: str
    facts: dict[str, None] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class _Relation:
    line: int
    source: str
    kind: str
    target: str


def read_notes(file: Path, report: ImportReport) -> list[Incoming]:
    """A note for each entity in the file. The lines that cannot be used, and the odd names, go in the report."""
    graph = _Graph(report)
    # Not `splitlines`, which would also split at the U+2028 that JSON allows in a string.
    for number, line in enumerate(re.split(r"\r\n?|\n", _read_text(file)), 1):
        if line.strip():
            try:
                graph.add(number, line)
            except ValueError as error:
                report.skipped.append((f"line {number}", str(error)))
    if report.skipped and not graph.entities:
        place, why = report.skipped[0]
        message = f"{file} holds no entity ({place}: {why}) Name the memory server's file, usually memory.jsonl."
        raise ShelfError("bad_argument", message)
    graph.link()
    return [_note(entity) for entity in graph.entities.values()]


def _read_text(file: Path) -> str:
    if not file.is_file():
        raise ShelfError("not_found", f"{file} is not a file. Name the memory server's file, usually memory.jsonl.")
    try:
        with file.open("rb") as stream:
            data = stream.read(MOST_BYTES + 1)
    except OSError as error:
        raise ShelfError("denied", f"{file} cannot be read ({disk.explain(error)}).") from None
    if len(data) > MOST_BYTES:
        raise ShelfError("too_large", f"{file} is over {size(MOST_BYTES)}, the most for this import. Split it.")
    decoded = encoding.decode(data)
    if decoded is None:
        raise ShelfError("not_text", f"{file} is not text. Name the memory server's file, usually memory.jsonl.")
    return decoded.text


class _Graph:
    """The entities and relations that have been read so far."""

    def __init__(self, report: ImportReport) -> None:
        self.entities: dict[str, _Entity] = {}
        self._relations: list[_Relation] = []
        self._taken_stems: set[str] = set()
        self._report = report

    def add(self, number: int, line: str) -> None:
        """Take in one line, or raise `ValueError` with a sentence on what is wrong with it."""
        try:
            row = json.loads(line.lstrip("\ufeff"))
        except (ValueError, RecursionError):
            raise ValueError("It is not valid JSON.") from None
        kind = row.get("type") if isinstance(row, dict) else None
        if kind == "entity":
            self._add_entity(row)
        elif kind == "relation":
            source, target = _name(row, "from"), _name(row, "to")
            relation = one_line(_text(row.get("relationType"))).strip() or "is related to"
            self._relations.append(_Relation(number, source, relation, target))
        else:
            raise ValueError("It is neither an entity nor a relation.")

    def link(self) -> None:
        """Write each relation into the notes at both of its ends, as a sentence that links to the other."""
        for relation in self._relations:
            source, target = self.entities.get(relation.source), self.entities.get(relation.target)
            if source:
                source.facts[f"{_title(source.name)} {relation.kind} {self._link(relation.target)}"] = None
            if target and target is not source:
                target.facts[f"{self._link(relation.source)} {relation.kind} {_title(target.name)}"] = None
            if not (source or target):
                self._report.skipped.append((f"line {relation.line}", "Neither end of this relation is an entity."))

    def _add_entity(self, row: dict[str, object]) -> None:
        name = _name(row, "name")
        if name not in self.entities:
            self.entities[name] = _Entity(name, one_line(_text(row.get("entityType"))).strip(), self._free_stem(name))
        observations = row.get("observations")
        for observation in observations if isinstance(observations, list) else [observations]:
            text = _text(observation).strip()
            if text:
                self.entities[name].facts[text] = None

    def _free_stem(self, name: str) -> str:
        wanted = stem = _stem_of(name)
        for number in count(2):
            if paths.fold(stem) not in self._taken_stems:
                break
            stem = f"{wanted}-{number}"
        self._taken_stems.add(paths.fold(stem))
        if stem != name:
            self._report.notes.append(f"The note on {clip(_title(name))} is called {stem}.md.")
        return stem

    def _link(self, name: str) -> str:
        """A link to an entity's note, or only its name if there is no such entity."""
        if name not in self.entities:
            return _title(name)
        text = _LINK_TEXT_MARKS.sub(r"\\\g<0>", _title(name))
        return f"[{text}]({self.entities[name].stem.replace(' ', '%20')}.md)"


def _note(entity: _Entity) -> Incoming:
    start = f"# {_title(entity.name)}\n"
    if entity.kind:
        start = frontmatter.with_field(start, "type", entity.kind)
    items = "".join("- " + "\n  ".join(fact.splitlines()) + "\n" for fact in entity.facts)
    text = f"{start}\n{items}" if items else start
    return Incoming(f"{entity.stem}.md", text.encode(), joins=start)


def _name(row: dict[str, object], key: str) -> str:
    name = row.get(key)
    if not isinstance(name, str | int):
        raise ValueError(f"It has no {key}.")
    return _text(name)


def _text(value: object) -> str:
    """Any value of JSON as text that can be stored."""
    if value is None:
        return ""
    return _SURROGATE.sub("\ufffd", value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))


def _title(name: str) -> str:
    return one_line(name).strip() or "Unnamed"


def _stem_of(name: str) -> str:
    """The nearest name that every system's disks can hold, and that a link can give as it is."""
    kept = (each if each in _KEPT_IN_NAMES or unicodedata.category(each)[0] in "LMN" else "/" for each in name)
    stem = head(re.sub(" */[ /]*", "-", "".join(kept)), _STEM_BYTES).strip(" .-") or "unnamed"
    device = disk.WINDOWS_DEVICE.match(stem)
    return f"{device[1]}_{stem[device.end(1) :]}" if device else stem
