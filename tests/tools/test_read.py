import base64
import json
import os

import pytest
from inline_snapshot import snapshot

from tests.rig import PNG


@pytest.mark.every_route
async def test_a_read_numbers_the_lines_and_gives_the_version(ann):
    made = await ann.write("notes/a.md", "one\n\ntwo\u2028still two\x0c\rand still\n")
    read = await ann.read("notes/a.md")
    assert read.masked == snapshot("""\
{"ok":true,"path":"notes/a.md","version":"<version>","lines":3}
1	one
2	
3	two\u2028still two\x0c\rand still\
""")
    assert read["version"] == made["version"]


async def test_windows_and_ends(ann):
    await ann.write("a.md", "one\ntwo\nthree")
    await ann.write("empty.md", "")
    assert (await ann.read("a.md", offset="2", limit="1")).text == snapshot("""\
{"ok":true,"path":"a.md","lines":3,"next_offset":3}
2	two\
""")
    assert (await ann.read("a.md", offset=3, column=3)).text == snapshot("""\
{"ok":true,"path":"a.md","lines":3}
3	ree\
""")
    assert (await ann.read("a.md", offset=9)).text == snapshot(
        '{"ok":true,"path":"a.md","lines":3,"notes":["offset is past the end: the file has 3 lines."]}'
    )
    assert (await ann.read("empty.md")).masked == snapshot(
        '{"ok":true,"path":"empty.md","version":"<version>","lines":0,"notes":["The file is empty."]}'
    )


async def test_the_first_page_of_a_long_file_has_the_version_and_later_ones_do_not(ann):
    await ann.write("a.md", "x\n" * 2001)
    for limit in ({}, {"limit": 2000}, {"limit": 9000}):
        assert (await ann.read("a.md", **limit)).masked.partition("\n")[0] == snapshot(
            '{"ok":true,"path":"a.md","version":"<version>","lines":2001,"next_offset":2001,"notes":["Unread lines follow. Read on from next_offset before you replace this file, or edit it instead."]}'
        )
    assert (await ann.read("a.md", offset=2001)).text == snapshot("""\
{"ok":true,"path":"a.md","lines":2001}
2001	x\
""")


@pytest.mark.parametrize("path", ["a.md", "/".join(['"' * 250] * 4)], ids=["short", "longest in JSON"])
async def test_paging_reaches_every_character(ann, kind, path):
    if os.name == "nt" and kind == "folder" and '"' in path:
        pytest.skip("Windows does not allow quotes in a name")
    lines = ["first", "🌱é" * 12_000, "y" * 29_500, *(f"row {n} " * 9 for n in range(900))]
    await ann.write(path, "\r\n".join(lines))
    seen, place = dict.fromkeys(range(1, len(lines) + 1), ""), {"offset": 1}
    while place["offset"]:
        page = await ann.read(path, **place)
        for number, text in (row.split("\t") for row in page.rows):
            seen[int(number)] += text
        place = {"offset": page.head.get("next_offset"), "column": page.head.get("next_column")}
    assert list(seen.values()) == lines


@pytest.mark.parametrize("codec", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
async def test_an_ordinary_file_reads_and_searches_as_a_clean_one(shelf, ann, codec):
    mark = "\ufeff" if codec == "utf-16-be" else ""
    await shelf.put({"a.md": (mark + "Привет\r\n森 🌱\r\n").encode(codec)})
    read = await ann.read("a.md")
    assert (read.rows, read.notes) == (["1\tПривет", "2\t森 🌱"], "")
    assert await ann.grep("^(привет|. .)$", ignore_case=True) == ["a.md:1:Привет", "a.md:2:森 🌱"]


async def test_another_encoding_is_shown_with_a_note(shelf, ann):
    await shelf.put({"a.txt": b"cr\xeape \x93hot\x94 \xe6\xa3\xae\n"})
    assert (await ann.read("a.txt")).masked == snapshot("""\
{"ok":true,"path":"a.txt","version":"<version>","lines":1,"notes":["This file is not UTF-8 or UTF-16. Some characters may be wrong, and it cannot be edited."]}
1	crêpe “hot” 森\
""")


@pytest.mark.every_route
async def test_a_binary_file_gives_its_size_and_a_small_image_itself(shelf, ann):
    await shelf.put({"a.png": PNG, "big.png": PNG + bytes(2**20), "a.bin": bytes(range(8))})
    image = await ann.read("a.png")
    assert image.masked == snapshot(
        '{"ok":true,"path":"a.png","version":"<version>","notes":["This is a binary file of 17 bytes."]}'
    )
    assert (image.blocks[1].mime_type, base64.b64decode(image.blocks[1].data)) == ("image/png", PNG)
    others = [await ann.read(path) for path in ("big.png", "a.bin")]
    assert [(len(other.blocks), other.notes) for other in others] == snapshot(
        [
            (1, "This is a binary file of 1,048,593 bytes. Images are shown up to 1 MiB."),
            (1, "This is a binary file of 8 bytes."),
        ]
    )


async def test_a_missing_file_suggests_close_names(ann):
    for path in ("notes/meeting.md", "notes/zoo.md", "archive/2025/budget.md"):
        await ann.write(path)
    asked = ("notes/meetings.md", "budget.txt", "notes/cat.md", "notes/*.md")
    assert [(await ann.call("read_file", path=path)).error["message"] for path in asked] == snapshot(
        [
            "There is no file notes/meetings.md. Did you mean notes/meeting.md?",
            "There is no file budget.txt. Did you mean archive/2025/budget.md?",
            "There is no file notes/cat.md. List the files to see what there is.",
            "There is no file notes/*.md. A path is not a glob. List the files to see what there is.",
        ]
    )


def answers_in(answer):
    """Each file's line of JSON in an answer for several, with its rows."""
    found = []
    for row in answer.rows:
        if row.startswith("{"):
            found.append((json.loads(row), []))
        else:
            found[-1][1].append(row)
    return found


async def test_several_files_are_read_in_one_call_and_each_fails_alone(shelf):
    shelf.configure("policy: {deny: read_file(hr)}")
    await shelf.put({"a.md": "# A\none\n", "b.md": "two\n", "hr/pay.md": "secret\n", "c.png": PNG})
    ann = await shelf.agent()
    paths = ["a.md", "nope.md", "hr/pay.md", "../x", "b.md"]
    answer = await ann.ok("read_file", paths=paths)
    assert answer.body == "\n".join([(await ann.call("read_file", path=path)).text for path in paths])
    assert [head["ok"] for head, _ in answers_in(answer)] == [True, False, False, False, True]
    await ann.write("b.md", "2\n", version=answers_in(answer)[-1][0]["version"])
    assert "read it alone" in (await ann.ok("read_file", paths=["c.png"])).body
    sections = answers_in(await ann.ok("read_file", path="a.md", paths='["b.md"]', section="A", offset=-1))
    assert [(head["ok"], rows) for head, rows in sections] == [(True, ["2\tone"]), (False, [])]
    assert (await ann.read("b.md", paths=[]))["lines"] == 1
    for wrong in ({}, {"paths": []}, {"paths": ["a.md"] * 21}, {"paths": [1]}, {"paths": ["x" * 1000] * 11}):
        assert await ann.code("read_file", **wrong) == "bad_argument"


@pytest.mark.stored_only
@pytest.mark.sqlite_only
async def test_several_files_share_the_answer_fairly(ann):
    long = "".join(f'## "{n}"\n{"é" * 30}\n' for n in range(900))
    quotes = '"' * 200
    files = {
        "big.md": long,
        "small.md": "small\n" * 300,
        "big.txt": long,
        "line.txt": "x" * 40_000,
        f"{quotes}.md": long,
    }
    for path, text in files.items():
        await ann.write(path, text)
    answer = await ann.ok("read_file", paths=["big.md", "small.md", "big.txt", "line.txt"])
    found = answers_in(answer)
    assert [("version" in head, "next_offset" in head) for head, _ in found].count((False, True)) == 3
    assert "version" in found[1][0]
    assert len(found[1][1]) == 300
    sizes = [len((json.dumps(head) + "\n".join(rows)).encode()) for head, rows in found if "next_offset" in head]
    assert min(sizes) > 0.85 * max(sizes)
    assert len(answer.text.encode()) > 27_000
    # Each answer is checked to be within its limit.
    for part in ({}, {"section": "none"}, {"limit": 3}):
        assert len(answers_in(await ann.ok("read_file", paths=[f"{quotes}.md"] * 20, **part))) == 20


async def test_a_negative_offset_counts_from_the_end(ann):
    await ann.write("a.md", "1\n2\n3")
    for part, numbers, has_version in [((-1, 5), "3", False), ((-2, 1), "2", False), ((-9, 5), "1 2 3", True)]:
        answer = await ann.read("a.md", offset=part[0], limit=part[1])
        assert (answer.column(0), "version" in answer.head) == (numbers.split(), has_version)
