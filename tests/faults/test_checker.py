"""The checker, on records that are written out here. A sabotaged run shows only some of what it must notice."""

from itertools import pairwise

import pytest

from tests.faults.checker import check, check_disk
from tests.faults.records import ACKNOWLEDGED, REFUSED, UNKNOWN, Call, Change


class Story:
    """Calls that follow one another, starting with one that makes the file `a` as change 1."""

    def __init__(self):
        self.calls, self.changes, self._files = [], [], {}
        self.write("create", {"a": "1\n2\n"}, path="a", content="1\n2\n")

    def call(self, action, outcome=ACKNOWLEDGED, text=None, code=None, **arguments):
        now = 2 * len(self.calls)
        self.calls.append(Call(f"<ann-{now}>", "ann", action, arguments, text, now, now + 1, outcome, code=code))
        return self.calls[-1]

    def change(self, tag, after):
        before = {path: self._files.get(path) for path in after}
        self._files |= after
        self.changes.append(Change(len(self.changes) + 1, "ann", tag, before, after))
        return len(self.changes)

    def write(self, action, after, **more):
        call = self.call(action, **more)
        call.change = self.change(call.tag, after)

    def append(self):
        self.write("append", {"a": "1\n2\n3\n"}, path="a", content="3\n")

    def findings(self):
        return [finding.kind for finding in check(self.calls, self.changes)]


@pytest.fixture
def story():
    return Story()


@pytest.mark.parametrize(
    ("outcome", "times", "found"),
    [
        (ACKNOWLEDGED, 0, ["lost"]),
        (ACKNOWLEDGED, 1, []),
        (ACKNOWLEDGED, 2, ["repeated"]),
        (REFUSED, 0, []),
        (REFUSED, 1, ["refused but made"]),
        (UNKNOWN, 0, []),
        (UNKNOWN, 1, []),
        (UNKNOWN, 2, ["repeated"]),
    ],
)
def test_the_outcome_of_a_call_says_how_often_history_may_have_it(story, outcome, times, found):
    call = story.call("append", outcome, path="a", content="3\n")
    call.change = 2 if outcome == ACKNOWLEDGED else None
    for n in range(1, times + 1):
        story.change(call.tag, {"a": "1\n2\n" + "3\n" * n})
    assert story.findings() == found


def test_a_change_that_no_client_asked_for_is_found(story):
    story.change(None, {"b": "x\n"})
    assert story.findings() == ["unasked"]


def test_an_append_may_not_fail_because_of_another_writer(story):
    story.call("append", REFUSED, code="conflict", path="a", content="3\n")
    assert story.findings() == ["wrongly refused"]


@pytest.mark.parametrize(("action", "content"), [("replace", "new\n"), ("delete", None)])
@pytest.mark.parametrize(("seen", "found"), [("1\n2\n3\n", []), ("1\n2\n", ["stale"])])
def test_only_text_that_was_seen_may_be_taken_away(story, action, content, seen, found):
    story.append()
    story.write(action, {"a": content}, text=seen, path="a", content=content)
    assert story.findings() == found


@pytest.mark.parametrize(
    ("action", "arguments", "right", "wrong"),
    [
        ("append", {"content": "4\n"}, {"a": "1\n2\n3\n4\n"}, {"a": "1\n2\n4\n"}),
        ("edit", {"old": "1\n", "new": "4\n"}, {"a": "4\n2\n3\n"}, {"a": "4\n2\n"}),
        ("move", {"to": "b"}, {"a": None, "b": "1\n2\n3\n"}, {"a": None, "b": "1\n2\n"}),
        ("move", {"to": "b"}, {"a": None, "b": "1\n2\n3\n"}, {"a": None}),
    ],
)
def test_a_change_must_keep_the_line_that_was_added_meanwhile(action, arguments, right, wrong):
    for after, found in ((right, []), (wrong, ["wrong effect"])):
        story = Story()
        story.append()
        story.write(action, after, path="a", **arguments)
        assert story.findings() == found


def tasks(*short):
    """`A:done` is the task A with that status, and `A` alone is still to do."""
    parts = [each.partition(":") for each in short]
    return "".join(f"## {title}\nstatus: {status or 'todo'}\nsize: small\n\n" for title, _, status in parts)


@pytest.mark.parametrize("action", ["merge", "undo"])
@pytest.mark.parametrize(
    ("new", "after", "is_right"),
    [
        (tasks("A", "B:blocked"), tasks("A:done", "B:blocked", "C"), True),
        (tasks("A", "B:blocked"), tasks("A:done", "B", "C:blocked"), False),
        (tasks("A", "B:blocked"), tasks("A", "B:blocked", "C"), False),
        (tasks("A", "B:blocked"), tasks("A:done", "B:blocked"), False),
        (tasks("A", "B:blocked"), tasks("A:done", "C", "B:blocked"), False),
        (tasks("A", "B:blocked"), tasks("A:done", "B:blocked", "C") + "\n", False),
        (tasks("A", "D", "B"), tasks("A:done", "D", "B", "C"), True),
        (tasks("A", "D", "B"), tasks("D", "A:done", "B", "C"), False),
        (tasks("A", "D", "B"), tasks("A:done", "D", "D", "B", "C"), False),
        (tasks("A:done"), tasks("A:done", "C"), True),
        (tasks("A:done"), None, False),
        # These overlap the other writer's change, so no result is right.
        (tasks("A:blocked", "B"), tasks("A:blocked", "B", "C"), False),
        (tasks("A:blocked", "B"), tasks("A:done", "B", "C"), False),
        (tasks("B"), tasks("B", "C"), False),
    ],
)
def test_a_merge_or_undo_must_change_the_task_that_was_meant_and_no_other(story, action, new, after, is_right):
    old = tasks("A", "B")
    story.write("create", {"b": new}, path="b", content=new)
    story.write("replace", {"b": old}, text=new, path="b", content=old)
    meanwhile = tasks("A:done", "B", "C")
    story.write("replace", {"b": meanwhile}, text=old, path="b", content=meanwhile)
    arguments = {"merge": {"text": old, "path": "b", "content": new}, "undo": {"change": 3}}
    story.write(action, {"b": after}, **arguments[action])
    assert story.findings() == ([] if is_right else ["wrong effect"])


@pytest.mark.parametrize(("later", "found"), [(["A", "A:done"], []), ([], ["wrong effect"])])
def test_an_undo_may_leave_a_value_only_if_a_later_change_set_it_again(story, later, found):
    texts = [tasks("A"), tasks("A:done", "B"), *(tasks(each, "B") for each in later)]
    for seen, text in pairwise([None, *texts]):
        story.write("replace", {"b": text}, text=seen, path="b", content=text)
    story.write("undo", {"b": tasks("A:done")}, change=3)
    assert story.findings() == found


@pytest.mark.parametrize(("deleted_by", "found"), [("replace", []), ("undo", ["wrong effect"])])
def test_an_undo_may_leave_a_task_out_only_if_later_work_deleted_it_again(story, deleted_by, found):
    whole, short = tasks("A", "B", "C"), tasks("A")
    story.write("replace", {"b": whole}, path="b", content=whole)
    story.write("replace", {"b": short}, text=whole, path="b", content=short)
    story.write("undo", {"b": whole}, change=3)
    if deleted_by == "replace":
        story.write("replace", {"b": tasks("A", "C")}, text=whole, path="b", content=tasks("A", "C"))
    story.write("undo", {"b": short}, change=4)
    story.write("undo", {"b": tasks("A", "C")}, change=3)
    assert story.findings() == found


@pytest.mark.parametrize(("back", "found"), [("1\n2\n3\n", []), ("1\n2\n", ["wrong effect"])])
def test_undoing_a_move_must_bring_the_file_back_as_it_is_now(story, back, found):
    story.write("move", {"a": None, "b": "1\n2\n"}, path="a", to="b")
    story.write("append", {"b": "1\n2\n3\n"}, path="b", content="3\n")
    story.write("undo", {"a": back, "b": None}, change=2)
    assert story.findings() == found


@pytest.mark.parametrize(
    ("text", "is_right"),
    [("1\n2\n3\n", True), ("1\n2\n", False), ("1\n2\n3\n4\n", False), ("x\n", False), (None, False)],
)
def test_a_read_may_give_nothing_older_nor_anything_yet_to_be_written(story, text, is_right):
    story.append()
    story.call("read", ACKNOWLEDGED if text else REFUSED, text, None if text else "not_found", path="a")
    story.write("append", {"a": "1\n2\n3\n4\n"}, path="a", content="4\n")
    assert story.findings() == ([] if is_right else ["wrong read"])


def test_a_read_during_a_write_may_give_the_text_before_it(story):
    story.append()
    story.call("read", text="1\n2\n", path="a").started = story.calls[1].started
    assert story.findings() == []


ON_DISK = "shared/green/b"


@pytest.mark.parametrize(
    ("outcome", "after", "is_right"),
    [
        (ACKNOWLEDGED, {"a": "4\n2\n", ON_DISK: "y\n"}, True),
        (ACKNOWLEDGED, {"a": "3\n2\n", ON_DISK: "y\n"}, False),
        (ACKNOWLEDGED, {ON_DISK: "y\n"}, False),
        (UNKNOWN, {ON_DISK: "y\n"}, True),
        (UNKNOWN, {ON_DISK: "z\n"}, False),
        (UNKNOWN, {"a": "4\n2\n"}, False),
    ],
)
def test_a_list_of_edits_is_made_whole_unless_a_crash_leaves_its_part_on_disk(story, outcome, after, is_right):
    story.write("create", {ON_DISK: "x\n"}, path=ON_DISK, content="x\n")
    steps = [("a", "1\n", "3\n"), (ON_DISK, "x\n", "y\n"), ("a", "3\n", "4\n")]
    edits = [{"path": path, "old": old, "new": new} for path, old, new in steps]
    story.write("edits", after, outcome=outcome, path="a", edits=edits)
    assert story.findings() == ([] if is_right else ["wrong effect"])


def test_the_half_of_a_list_of_edits_may_be_recorded_after_others_have_written(story):
    story.write("create", {ON_DISK: "x\n"}, path=ON_DISK, content="x\n")
    story.write("edit", {"a": "5\n2\n"}, path="a", old="1\n", new="5\n")
    edits = [{"path": "a", "old": "1\n", "new": "3\n"}, {"path": ON_DISK, "old": "x\n", "new": "y\n"}]
    story.write("edits", {ON_DISK: "y\n"}, outcome=UNKNOWN, path="a", edits=edits)
    assert story.findings() == []


@pytest.mark.parametrize(("second", "found"), [({"c": tasks("B")}, []), ({}, ["wrong effect"])])
def test_an_undo_of_a_list_of_edits_takes_back_each_file(story, second, found):
    story.write("create", {"b": tasks("A")}, path="b", content=tasks("A"))
    story.write("create", {"c": tasks("B")}, path="c", content=tasks("B"))
    edits = [{"path": path, "old": "todo", "new": "done"} for path in "bc"]
    story.write("edits", {"b": tasks("A:done"), "c": tasks("B:done")}, path="b", edits=edits)
    story.write("undo", {"b": tasks("A")} | second, change=4)
    assert story.findings() == found


def test_half_a_move_may_not_leave_the_file_nowhere(story):
    story.write("create", {ON_DISK: "x\n"}, path=ON_DISK, content="x\n")
    story.write("move", {ON_DISK: None}, outcome=UNKNOWN, path=ON_DISK, to="c")
    assert story.findings() == ["wrong effect"]


def test_the_disk_may_show_a_disturbed_write_only_until_the_next_change(story):
    story.call("create", REFUSED, code="storage", path=ON_DISK, content="y\n")
    story.call("read", text="y\n", path=ON_DISK)
    story.write("create", {ON_DISK: "x\n"}, path=ON_DISK, content="x\n")
    assert story.findings() == []
    story.call("read", text="y\n", path=ON_DISK)
    assert story.findings() == ["wrong read"]


def test_the_disk_must_end_as_history_does(story):
    story.write("create", {ON_DISK: "x\n"}, path=ON_DISK, content="x\n")
    disks = [{ON_DISK: "x\n"}, {ON_DISK: "y\n"}, {}, {ON_DISK: "x\n", "shared/green/left.tmp": ""}]
    assert [len(list(check_disk(story.changes, disk))) for disk in disks] == [0, 1, 1, 1]


@pytest.mark.parametrize(("is_under_way", "found"), [(True, []), (False, ["wrong effect"])])
def test_a_move_to_the_real_folder_may_leave_only_a_file_that_was_made_meanwhile(story, is_under_way, found):
    for path in ("d/a.md", "d/b.md"):
        story.write("create", {path: path}, path=path, content=path)
    story.write("move", {"d/a.md": None, "shared/green/d/a.md": "d/a.md"}, path="d", to="shared/green/d")
    if is_under_way:
        story.calls[-1].started = story.calls[-2].started
    assert story.findings() == found


@pytest.mark.parametrize(("was_set_again", "found"), [(True, []), (False, ["wrong effect"])])
def test_an_undo_may_pass_over_a_value_that_was_set_again_before_its_task_went(story, was_set_again, found):
    texts = [tasks("A:todo"), tasks("A:done") + tasks("B:todo"), tasks("A:todo") + tasks("B:todo"), tasks("B:todo")]
    if not was_set_again:
        del texts[2]
    story.write("create", {"b": texts[0]}, path="b", content=texts[0])
    for old, new in pairwise(texts):
        story.write("replace", {"b": new}, text=old, path="b", content=new)
    story.write("undo", {"b": ""}, change=3)
    assert story.findings() == found
