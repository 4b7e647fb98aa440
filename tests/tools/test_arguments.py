import json

import pytest
from inline_snapshot import snapshot


@pytest.mark.every_route
async def test_the_tools_as_a_model_is_shown_them(ann):
    listing = await ann.client.list_tools()
    tools = [tool.model_dump(by_alias=True, exclude_none=True) for tool in listing.tools]
    assert (
        len(json.dumps({"tools": tools}, separators=(",", ":"))) <= 10_900
    )  # The request's own fields take the rest of 11,000.
    assert tools == snapshot(
        [
            {
                "name": "get_context",
                "description": "Call this first in every conversation, before you answer. It returns your memory: what you saved in your lasting workspace, and what others share with you there.",
                "inputSchema": {
                    "type": "object",
                    "properties": {
                        "topic": {
                            "type": "string",
                            "description": "Your task, to bring up lessons and notes",
                        },
                        "project": {"type": "string", "description": "The repository's name, if not shown already"},
                    },
                },
                "annotations": {
                    "readOnlyHint": True,
                    "destructiveHint": False,
                    "idempotentHint": True,
                    "openWorldHint": False,
                },
                "_meta": {"anthropic/alwaysLoad": True},
            },
            {
                "name": "read_file",
                "description": "Read a file in your lasting workspace (not the local disk), as line number, tab, text. A read from the top gives the version that replacing it needs.",
                "inputSchema": {
                    "type": "object",
                    "properties": {
                        "path": {
                            "type": "string",
                            "description": "Such as notes/plan.md",
                        },
                        "paths": {
                            "type": "array",
                            "items": {"type": "string"},
                            "description": "In place of path: up to 20 files at once",
                        },
                        "section": {
                            "type": "string",
                            "description": "Only this Markdown heading's section, with a version of its own",
                        },
                        "offset": {
                            "type": "integer",
                            "description": "First line, from 1. Negative counts from the end",
                        },
                        "limit": {"type": "integer", "description": "Most lines"},
                        "column": {"type": "integer", "description": "next_column, for a cut line"},
                        "change": {"type": "integer", "description": "As it was just after this change"},
                    },
                },
                "annotations": {
                    "readOnlyHint": True,
                    "destructiveHint": False,
                    "idempotentHint": True,
                    "openWorldHint": False,
                },
            },
            {
                "name": "write_file",
                "description": "Save a file in your lasting workspace (not the local disk), to outlast this conversation: create, append, or replace by version. If others changed it since, you get their diff.",
                "inputSchema": {
                    "type": "object",
                    "properties": {
                        "path": {
                            "type": "string",
                            "description": "Such as notes/plan.md",
                        },
                        "content": {"type": "string"},
                        "section": {
                            "type": "string",
                            "description": "Replace only this heading and its text, by the section's version, or append there",
                        },
                        "version": {
                            "type": "string",
                            "description": "Needed to replace: the one that came with the text",
                        },
                        "append": {"type": "boolean", "description": "Add to the end, or create"},
                        "merge": {
                            "type": "boolean",
                            "description": "If version is stale, merge in the others' changes",
                        },
                        "reason": {"type": "string", "description": "Why, for the history"},
                    },
                    "required": ["path", "content"],
                },
                "annotations": {
                    "readOnlyHint": False,
                    "destructiveHint": True,
                    "idempotentHint": False,
                    "openWorldHint": False,
                },
            },
            {
                "name": "edit_file",
                "description": "Change part of a file in your lasting workspace (not the local disk). old must be in one place, unless all is set. Needs no version.",
                "inputSchema": {
                    "type": "object",
                    "properties": {
                        "path": {
                            "type": "string",
                            "description": "Such as notes/plan.md",
                        },
                        "old": {
                            "type": "string",
                            "description": "Exact text, without line numbers",
                        },
                        "new": {"type": "string"},
                        "all": {"type": "boolean", "description": "Replace every place"},
                        "edits": {
                            "type": "array",
                            "items": {
                                "type": "object",
                                "properties": {
                                    "old": {"type": "string"},
                                    "new": {"type": "string"},
                                    "all": {"type": "boolean"},
                                    "path": {"type": "string", "description": "Default: the call's path"},
                                },
                                "required": ["old", "new"],
                            },
                            "description": "In place of old and new: up to 100 edits, made in order as one change or not at all",
                        },
                        "reason": {"type": "string", "description": "Why, for the history"},
                    },
                },
                "annotations": {
                    "readOnlyHint": False,
                    "destructiveHint": True,
                    "idempotentHint": False,
                    "openWorldHint": False,
                },
            },
            {
                "name": "list_files",
                "description": "List files in your lasting workspace (not the local disk), newest first, as path, bytes, time and author. Shared ones are under shared/.",
                "inputSchema": {
                    "type": "object",
                    "properties": {
                        "pattern": {
                            "type": "string",
                            "description": "A glob, or a folder for one level (. is the top). Default **",
                        },
                        "offset": {"type": "integer", "description": "The last next_offset"},
                        "tag": {"type": "string", "description": "Only notes with this tag"},
                    },
                },
                "annotations": {
                    "readOnlyHint": True,
                    "destructiveHint": False,
                    "idempotentHint": True,
                    "openWorldHint": False,
                },
            },
            {
                "name": "search_files",
                "description": "Search files in your lasting workspace (not the local disk), like grep.",
                "inputSchema": {
                    "type": "object",
                    "properties": {
                        "pattern": {
                            "type": "string",
                            "description": "RE2 regular expression, per line",
                        },
                        "glob": {
                            "type": "string",
                            "description": "Only this glob or folder",
                        },
                        "context": {"type": "integer", "description": "Lines before and after, up to 5"},
                        "literal": {"type": "boolean", "description": "pattern is plain text"},
                        "ignore_case": {"type": "boolean"},
                        "offset": {"type": "integer", "description": "The last next_offset"},
                    },
                    "required": ["pattern"],
                },
                "annotations": {
                    "readOnlyHint": True,
                    "destructiveHint": False,
                    "idempotentHint": True,
                    "openWorldHint": False,
                },
            },
            {
                "name": "recall",
                "description": "Find what you half remember in your lasting workspace: the best passages for words or a question. Goes by words, so try synonyms.",
                "inputSchema": {
                    "type": "object",
                    "properties": {
                        "query": {"type": "string"},
                        "glob": {
                            "type": "string",
                            "description": "Only this glob or folder",
                        },
                        "limit": {"type": "integer", "description": "Up to 50. Default 8"},
                        "since": {
                            "type": "string",
                            "description": "After a change's number, a date, or an age such as 2h",
                        },
                        "tag": {"type": "string", "description": "Only notes with this tag"},
                    },
                    "required": ["query"],
                },
                "annotations": {
                    "readOnlyHint": True,
                    "destructiveHint": False,
                    "idempotentHint": True,
                    "openWorldHint": False,
                },
            },
            {
                "name": "delete_file",
                "description": "Delete a file or folder from your lasting workspace (not the local disk). Its history is kept.",
                "inputSchema": {
                    "type": "object",
                    "properties": {
                        "path": {
                            "type": "string",
                            "description": "Such as notes/plan.md",
                        },
                        "version": {
                            "type": "string",
                            "description": "Only if still at this version",
                        },
                        "recursive": {"type": "boolean", "description": "Delete a folder with all in it"},
                        "reason": {"type": "string", "description": "Why, for the history"},
                    },
                    "required": ["path"],
                },
                "annotations": {
                    "readOnlyHint": False,
                    "destructiveHint": True,
                    "idempotentHint": True,
                    "openWorldHint": False,
                },
            },
            {
                "name": "move_file",
                "description": "Move or rename a file or folder in your lasting workspace (not the local disk). Never overwrites.",
                "inputSchema": {
                    "type": "object",
                    "properties": {
                        "path": {"type": "string", "description": "A file or a folder"},
                        "to": {"type": "string", "description": "The full new path, which must be free"},
                        "links": {"type": "boolean", "description": "Also mend links to it and in it"},
                        "reason": {"type": "string", "description": "Why, for the history"},
                    },
                    "required": ["path", "to"],
                },
                "annotations": {
                    "readOnlyHint": False,
                    "destructiveHint": True,
                    "idempotentHint": False,
                    "openWorldHint": False,
                },
            },
            {
                "name": "file_history",
                "description": "Who changed what in your lasting workspace, newest first, as change, time, author, action, path and reason.",
                "inputSchema": {
                    "type": "object",
                    "properties": {
                        "path": {
                            "type": "string",
                            "description": "A file (also deleted), folder or glob",
                        },
                        "change": {"type": "integer", "description": "Show this change's diff"},
                        "offset": {"type": "integer", "description": "The last next_offset"},
                        "line": {
                            "type": "integer",
                            "description": "Who wrote this line of the file",
                        },
                        "by": {"type": "string", "description": "Only this author"},
                        "since": {
                            "type": "string",
                            "description": "After a change's number, a date, or an age such as 2h",
                        },
                        "wait": {"type": "integer", "description": "With since: seconds to wait for one, up to 50"},
                    },
                },
                "annotations": {
                    "readOnlyHint": True,
                    "destructiveHint": False,
                    "idempotentHint": True,
                    "openWorldHint": False,
                },
            },
            {
                "name": "undo_change",
                "description": "Take back one change in your lasting workspace, by its number. Later work is kept.",
                "inputSchema": {
                    "type": "object",
                    "properties": {
                        "change": {"type": "integer"},
                        "reason": {"type": "string", "description": "Why, for the history"},
                    },
                    "required": ["change"],
                },
                "annotations": {
                    "readOnlyHint": False,
                    "destructiveHint": True,
                    "idempotentHint": False,
                    "openWorldHint": False,
                },
            },
            {
                "name": "list_tasks",
                "description": "List the tasks/*.md of your lasting workspace, most pressing first, as path, state, priority, readiness and title.",
                "inputSchema": {
                    "type": "object",
                    "properties": {
                        "state": {
                            "type": "string",
                            "description": "Such as active, done, ready, blocked or all. Default: open",
                        },
                        "tag": {"type": "string"},
                        "assignee": {"type": "string", "description": "A name, me or nobody"},
                        "offset": {"type": "integer", "description": "The last next_offset"},
                        "project": {"type": "string"},
                    },
                },
                "annotations": {
                    "readOnlyHint": True,
                    "destructiveHint": False,
                    "idempotentHint": True,
                    "openWorldHint": False,
                },
            },
            {
                "name": "update_task",
                "description": "Update a task in your lasting workspace. state active claims it, unless it is taken.",
                "inputSchema": {
                    "type": "object",
                    "properties": {
                        "path": {"type": "string"},
                        "state": {"type": "string", "description": "Such as todo, active or done"},
                        "assignee": {"type": "string", "description": "A name, me or nobody"},
                        "note": {"type": "string", "description": "Appended, with the date"},
                    },
                    "required": ["path"],
                },
                "annotations": {
                    "readOnlyHint": False,
                    "destructiveHint": True,
                    "idempotentHint": False,
                    "openWorldHint": False,
                },
            },
        ]
    )


@pytest.mark.every_route
async def test_arguments_are_taken_as_clients_send_them(ann):
    await ann.write("a.md", '{"a": null} ant ant', append=None, reason="", wait_for_previous=True)
    assert await ann.code("edit_file", path="a.md", old="ant", new="bee", all="false") == "ambiguous"
    await ann.ok("edit_file", file_path="a.md", old_string="ant", new_string="1.0", replace_all="true")
    assert await ann.lines("a.md", offset=1.0) == ['{"a": null} 1.0 1.0']
    assert (await ann.ok("list_files", glob="*.txt", offset=0))["count"] == 0
    assert (await ann.read("a.md", offset=0, limit="0", column=0.0, change=0))["version"]
    assert (await ann.history("a.md", change=0, offset=0, line=0))["count"] == 2


async def test_wrong_arguments_are_named_with_the_right_ones(ann):
    calls = [
        ("write_file", {"path": "a.md", "content": "x", "mode": "append"}),
        ("write_file", {"content": {"a": 1}}),
        ("write_file", {"path": "a.md", "content": None}),
        ("write_file", {"path": "a.md", "content": "x", "append": "maybe"}),
        ("write_file", {"path": "a.md", "content": "x", "reason": "r" * 1001}),
        ("read_file", {"path": "a.md", "file_path": "b.md"}),
        ("read_file", {"path": "a.md", "limit": -1}),
        ("read_file", {"path": "a.md", "limit": True}),
        ("read_file", {"path": "a.md", "x" * 100_000: 1}),
        ("reed_file", {}),
    ]
    answers = [await ann.call(tool, **arguments) for tool, arguments in calls]
    assert {answer.code for answer in answers} == {"bad_argument"}
    assert [answer.error["message"] for answer in answers] == snapshot(
        [
            "There is no argument mode. Use path, content, section, version, append, merge or reason.",
            "path is missing. Give it as a string. content must be a string.",
            "content is missing. Give it as a string.",
            "append must be true or false.",
            "reason may be 1,000 characters at most. Shorten it.",
            "path was given twice, under two names. Give it once.",
            "limit must be 1 or more.",
            "limit must be a whole number.",
            "There is no argument xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx…. Use path, paths, section, offset, limit, column or change.",
            "You have no tool called reed_file. Use get_context, read_file, write_file, edit_file, list_files, search_files, recall, delete_file, move_file, file_history, undo_change, list_tasks or update_task.",
        ]
    )
    assert await ann.paths() == []


async def test_only_the_configured_tools_exist_under_their_prefix(shelf):
    shelf.configure("tools: [read_file, write_file]\ntool_prefix: my_")
    ann = await shelf.agent()
    assert list(await ann.tools()) == ["my_get_context", "my_read_file", "my_write_file"]
    assert ann.client.instructions.startswith("Call my_get_context first")
    await ann.ok("my_write_file", path="a.md", content="x")
    assert await ann.code("my_delete_file", path="a.md") == await ann.code("read_file", path="a.md") == "bad_argument"


@pytest.mark.parametrize("config", ["workspace: {mode: read}", "policy: {deny: write_file}"])
async def test_where_nothing_is_writable_no_changing_tool_is_offered(shelf, config):
    shelf.configure(config)
    ann = await shelf.agent()
    assert {tool.annotations.read_only_hint for tool in (await ann.tools()).values()} == {True}
    assert await ann.code("write_file", path="a.md", content="x") == "bad_argument"


async def test_a_fault_of_our_own_shows_no_traceback_and_stops_nothing(ann, monkeypatch, caplog):
    monkeypatch.setattr("agentshelf.workspace.read_page", lambda *_, **__: open("/secret/place"))  # noqa: SIM115
    assert (await ann.call("read_file", path="a.md")).text == snapshot(
        '{"ok":false,"error":{"code":"storage","message":"The server met a fault of its own, which is in its log. Check the file before you try again."}}'
    )
    assert "FileNotFoundError" in caplog.text
    await ann.write("a.md")
