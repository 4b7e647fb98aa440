import pytest
from inline_snapshot import snapshot


async def test_names_keep_their_first_spelling_and_have_no_twins(ann):
    await ann.write("Straße/Café 9\u202fAM.md")
    assert (await ann.read(".\\STRASSE//cafe\u0301 9 am.MD"))["path"] == "Straße/Café 9\u202fAM.md"
    assert (await ann.write("strasse/New/so..what.md"))["path"] == "Straße/New/so..what.md"
    assert await ann.code("write_file", path="strasse/new/SO..WHAT.md", content="x") == "exists"
    assert await ann.paths("**/CAFÉ 9 *") == ["Straße/Café 9\u202fAM.md"]


async def test_a_path_is_never_a_glob(ann):
    await ann.write("a.md")
    assert (await ann.ok("delete_file", path="?.md"))["deleted"] is False
    await ann.write("[a].md", "literal\n")
    assert await ann.lines("[a].md") == ["literal"]


async def test_a_bad_path_says_what_would_work(team):
    ann, _ = team
    await ann.write("notes/a.md")
    bad = ["", ".", "/notes/a.md", "~/a.md", "C:\\notes\\a.md", "notes/../a.md", "a\tb", "é" * 128, "a/" * 512 + "b"]
    bad += ["shared", "SHARED/team", "shared/tean/a.md", "notes", "notes/a.md/b", "new/"]
    answers = [await ann.call("write_file", path=path, content="x") for path in bad]
    assert {answer.code for answer in answers} == {"bad_path"}
    assert [answer.error["message"] for answer in answers] == snapshot(
        [
            "The path is empty. Name a file, such as notes/plan.md.",
            "The path is empty. Name a file, such as notes/plan.md.",
            "Paths start at the top of the workspace, not of a disk. Use notes/a.md.",
            "Paths start at the top of the workspace, not of a disk. Use a.md.",
            "Paths start at the top of the workspace, not of a disk. Use notes/a.md.",
            "A path cannot hold `..`. Use a.md.",
            "A path cannot hold the character U+0009. Use another name.",
            "A name may be 255 bytes long at most. Use a shorter one.",
            "A path may be 1,024 bytes long at most. Use a shorter one.",
            "shared is in no mount, and shared/ holds only mounts. Use a path under shared/team/.",
            "SHARED/team is a folder. Name a file in it, such as shared/team/notes.md.",
            "shared/tean/a.md is in no mount, and shared/ holds only mounts. Use a path under shared/team/.",
            "notes is a folder. List it, or name a file in it.",
            "notes/a.md/b lies under a file, which cannot be a folder too. Use another path.",
            "That path names a folder. Folders appear by themselves: name a file in it.",
        ]
    )
    assert await ann.paths() == ["notes/a.md"]


@pytest.mark.parametrize("name", [".git", ".GIT", ".git. ", "Git~1", ".g\u200cit", ".git::$INDEX_ALLOCATION"])
async def test_no_spelling_of_dot_git_is_a_name(ann, name):
    assert await ann.code("write_file", path=f"a/{name}/config", content="x") == "bad_path"
    await ann.write("a/.gitkeep")


async def test_a_folder_is_refused_by_every_tool_that_takes_a_file(ann):
    await ann.write("notes/a.md")
    calls = {"read_file": {}, "delete_file": {}, "edit_file": {"old": "a", "new": "b"}}
    assert {await ann.code(tool, path="notes/", **more) for tool, more in calls.items()} == {"bad_path"}


@pytest.mark.stored_only
async def test_a_letter_a_colon_and_a_space_are_no_drive(ann):
    assert (await ann.write("Q: why.md"))["path"] == "Q: why.md"
