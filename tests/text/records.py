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
    "table": "| {name} | {state} | {owner} |\n",
}
TITLES = ["", "", "# Jobs\n\n", "---\nstate: draft\n---\n# Jobs\n\nWhat the house needs.\n\n"]


def text_of(records, shape, title=""):
    return title + "".join(SHAPES[shape].format(name=name, **fields) for name, fields in records.items())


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


def cases(shape, count, *, same_record=False):
    """Yields base, theirs, mine and the right merge, which is None if only a refusal is right."""
    pick = random.Random(shape)
    for _ in range(count):
        names = pick.sample(NAMES, len(NAMES))
        base = {names.pop(): new_record(pick) for _ in range(pick.randint(2, 8))}
        my_name, *others = pick.sample(list(base), len(base))
        victims = others[: pick.randint(1, 3)]
        theirs = changed(pick, base, [my_name, *victims[1:]] if same_record else victims, names)
        mine = {my_name: with_other_state(pick, base[my_name], [*STATES, "dropped"])}
        merged = theirs | mine if theirs.get(my_name) in (base[my_name], mine[my_name]) else None
        title = pick.choice(TITLES)
        yield tuple(
            None if each is None else text_of(each, shape, title) for each in (base, theirs, base | mine, merged)
        )
