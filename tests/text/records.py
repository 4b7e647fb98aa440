"""Files of records whose lines repeat, and two writers' changes to them. The right merge comes from the records."""

import random

STATES = ["open", "open", "open", "started", "closed"]
OWNERS = ["none", "none", "kim"]
NAMES = ["gate", "roof", "boiler", "fence", "shed", "drain", "porch", "attic", "stairs", "cellar", "hedge", "well"]

SHAPES = {
    "headings": "## {name}\nstate: {state}\n",
    "paragraphs": "### Mend the {name}\n\nstate: {state}\nowner: {owner}\n\n",
    "bullets": "## {name}\n- {state}\n- {owner}\n",
    "subsections": "## {name}\n\n### State\n{state}\n\n### Owner\n{owner}\n\n",
    "underlined": "{name}\n======\n\nstate: {state}\nowner: {owner}\n\n",
    "checklist": "- {name}\n  - [ ] {state}\n  - [ ] ask {owner}\n",
    "yaml": "- id: {name}\n  state: {state}\n  owner: {owner}\n",
    "yaml, name last": "- state: {state}\n  owner: {owner}\n  id: {name}\n",
    "yaml mapping": "{name}:\n  state: {state}\n  owner: {owner}\n",
    "documents": "---\nname: {name}\nstate: {state}\n",
    "json": '  {{\n    "id": "{name}",\n    "state": "{state}",\n    "owner": "{owner}"\n  }},\n',
    "json, name last": '  {{\n    "state": "{state}",\n    "owner": "{owner}",\n    "id": "{name}"\n  }},\n',
    "json mapping": '  "{name}": {{\n    "state": "{state}",\n    "owner": "{owner}"\n  }},\n',
    "toml": '[[job]]\nname = "{name}"\nstate = "{state}"\nowner = "{owner}"\n\n',
    "ini, CRLF": "[{name}]\r\nstate={state}\r\nowner={owner}\r\n",
    "xml": "<job>\n  <name>{name}</name>\n  <state>{state}</state>\n</job>\n",
    "python": '@owned_by("{owner}")\ndef mend_{name}():\n    check()\n    return "{state}"\n\n\n',
    "c": "int {name}(void)\n{{\n\treturn {state};\n}}\n\n",
    "flat": "name: {name}\nstate: {state}\nowner: {owner}\n",
    "flat, name between": "state: {state}\nname: {name}\nowner: {owner}\n",
    "flat, name last": "state: {state}\nname: {name}\n",
    "cards, name last": "state: {state}\nowner: {owner}\nname: {name}\n\n",
    "html": "<tr>\n<td>{name}</td>\n<td>{state}</td>\n<td>{owner}</td>\n</tr>\n",
    "calendar": "BEGIN:VTODO\nSUMMARY:{name}\nSTATUS:{state}\nOWNER:{owner}\nEND:VTODO\n",
    "japanese": "## {name}\n状態\uff1a{state}\n担当\uff1a{owner}\n\n",
    "blank line first": "\n## {name}\n- state: {state}\n- owner: {owner}\n",
    "ruled": "## {name}\n\n**State:** {state}\n**Owner:** {owner}\n\n---\n\n",
    "prose": "The {name} was looked at in May.\nIt is {state} for now, we think.\nAsk {owner} before you go on.\n\n",
    "table": "| {name} | {state} | {owner} |\n",
}
# For each twist of `cases`, how many in 100 may be refused although they have a right answer.
# Two writers who made the very same change are refused, and so are two who changed one line.
MOST_REFUSED = {"none": 2, "same record": 25, "optional fields": 3, "other field": 35, "reordered": 35}
TITLES = ["", "", "# Jobs\n\n", "---\nstate: draft\n---\n# Jobs\n\nWhat the house needs.\n\n"]


def text_of(records, shape, title=""):
    """A record whose owner is None lacks that line."""
    lines = [title]
    for name, fields in records.items():
        for line in SHAPES[shape].splitlines(keepends=True):
            if fields["owner"] or "{owner}" not in line or "{name}" in line:
                lines.append(line.format(name=name, **fields))
    return "".join(lines)


def new_record(pick):
    return {"state": pick.choice(STATES), "owner": pick.choice(OWNERS)}


def with_other_state(pick, record, states=STATES):
    return record | {"state": pick.choice([state for state in states if state != record["state"]])}


def changed(pick, records, victims, spare_names):
    """The records, after each victim was changed, removed, or given a new neighbour."""
    rows = list(records.items())
    for name in victims:
        at = [key for key, _ in rows].index(name)
        for step in pick.choice(
            [["change"], ["change", "end"], ["change", "after"], ["before"], ["after"], ["remove"]]
        ):
            if step == "change":
                rows[at] = (name, with_other_state(pick, records[name]))
            elif step == "remove":
                del rows[at]
            else:
                rows.insert(
                    {"before": at, "after": at + 1, "end": len(rows)}[step], (spare_names.pop(), new_record(pick))
                )
    return dict(rows)


def reordered(pick, records):
    rows = list(records.items())
    rows.insert(pick.randrange(len(rows)), rows.pop(pick.randrange(len(rows))))
    return dict(rows)


def cases(shape, count, twist="none"):
    """Yields base, theirs, mine and the right merge, which is None if only a refusal is right.

    I change the state of one record. They leave that one alone and change others, unless the `twist` says otherwise.
    """
    pick = random.Random(shape + twist)
    for _ in range(count):
        names = pick.sample(NAMES, len(NAMES))
        base = {names.pop(): new_record(pick) for _ in range(pick.randint(2, 8))}
        if twist == "optional fields":
            base = {name: record | {"owner": pick.choice([*OWNERS, None, None])} for name, record in base.items()}
        my_name, *others = pick.sample(list(base), len(base))
        victims = others[: pick.randint(1, 3)]
        if twist == "same record":
            victims[0] = my_name
        theirs = changed(pick, base, victims, names)
        if twist == "reordered":
            theirs = reordered(pick, theirs)
        if twist == "other field":
            theirs[my_name] = base[my_name] | {"owner": "lee"}

        mine = with_other_state(pick, base[my_name], [*STATES, "dropped"])
        merged = None
        if my_name in theirs and theirs[my_name]["state"] in (base[my_name]["state"], mine["state"]):
            merged = theirs | {my_name: theirs[my_name] | {"state": mine["state"]}}
        title = pick.choice(TITLES)
        versions = base, theirs, base | {my_name: mine}, merged
        yield tuple(None if each is None else text_of(each, shape, title) for each in versions)
