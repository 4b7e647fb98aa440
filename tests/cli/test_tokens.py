import asyncio
import json
import re
from datetime import UTC, datetime, timedelta

import pytest
from inline_snapshot import snapshot

from agentshelf.storage import tokens


@pytest.mark.both_stores
def test_a_token_is_printed_once_listed_by_id_and_revoked(scratch):
    assert scratch.run("token", "list", "--json").out == "[]\n"
    secret = scratch.run("token", "create", "ann").out
    assert re.fullmatch(r"shelf_[\w-]{43}\n", secret)
    assert scratch.traces(secret.strip()) == []
    scratch.run("token", "create", "bob")
    ann, bob = json.loads(scratch.run("token", "list", "--json").stdout)
    assert (list(ann), ann["agent"]) == (["id", "agent", "created"], "ann")
    assert scratch.run("token", "revoke", ann["id"]).err == f"Revoked token {ann['id']} of ann.\n"
    assert scratch.run("token", "list").out == f"{bob['id']}\tbob\t<time>\n"


@pytest.mark.both_stores
def test_a_token_may_be_given_an_end(scratch):
    assert "for ann, until <time>." in scratch.run("token", "create", "ann", "--expires", "30d").err
    scratch.run("token", "create", "bob", "--expires", "2999-01-02T03:04Z")
    ann, bob = json.loads(scratch.run("token", "list", "--json").stdout)
    length = datetime.fromisoformat(ann["expires"]) - datetime.fromisoformat(ann["created"])
    assert abs(length - timedelta(days=30)) <= timedelta(seconds=1)
    assert bob["expires"] == "2999-01-02T03:04:00Z"
    assert scratch.run("token", "list").out.endswith("\tbob\t<time>\texpires <time>\n")
    for wrong in ("30", "0d", "soon", "", "2001-01-01", "99999999y"):
        assert "Give a length like" in scratch.run("token", "create", "ann", "--expires", wrong, status=2).err


@pytest.mark.both_stores
async def test_an_expired_token_is_listed_for_thirty_days(shelf):
    database = (await shelf.view()).store.database
    for agent, days in (("ann", 31), ("bob", 29)):
        await tokens.create(database, agent, datetime.now(UTC) - timedelta(days=days))
    assert [row.split("\t")[1::2] for row in shelf.run("token", "list").out.splitlines()] == [["bob", "expired <time>"]]


def test_revoking_what_is_no_id_fails_without_repeating_it(scratch):
    assert scratch.run("token", "revoke", "shelf_secret", status=1).err == snapshot(
        "agentshelf: No token has that id. See the ids with `agentshelf token list`.\n"
    )


def test_with_agents_in_the_config_only_they_get_tokens(scratch):
    scratch.configure("agents: {ann: }")
    assert scratch.run("token", "create", "ann").out
    refused = scratch.run("token", "create", "bob", status=2)
    assert (refused.out, refused.err) == snapshot(
        ("", "agentshelf: <root>/config.yaml has no agent called bob. Choose ann, or add it there.\n")
    )


def test_no_token_is_made_that_would_be_forgotten(scratch):
    assert scratch.run("token", "create", "ann", "--store", "memory", status=2).err == snapshot(
        "agentshelf: A store in memory would forget the token at once. Give the server AGENTSHELF_TOKEN instead.\n"
    )


@pytest.mark.both_stores
async def test_a_first_token_is_made_only_while_there_is_no_other(shelf):
    databases = [(await shelf.view()).store.database for _ in range(4)]
    (secret,) = filter(None, await asyncio.gather(*(tokens.create_first(each, "ann") for each in databases)))
    database = databases[0]
    assert await tokens.agent_of(database, tokens.hash_of(secret)) == "ann"
    await tokens.create(database, "bob")
    await tokens.revoke(database, "first")
    assert await tokens.create_first(database, "ann") is None
