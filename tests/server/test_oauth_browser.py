"""The SDK's own OAuth client and Chromium, through Caddy, to two replicas that take turns."""

import asyncio
import json

import pytest
from mcp import Client
from mcp.client.oauth import BrowserAuth
from mcp.client.streamable_http import streamable_http_client
from playwright.async_api import expect

from tests.effort import slow
from tests.rig import Agent
from tests.server.caddy import Caddy
from tests.server.wire import PATIENCE, Process
from tests.viewer.conftest import browser  # noqa: F401

NAME = "<img src=x onerror=alert(1)> & 森"

pytestmark = slow


@pytest.mark.parametrize("kind", ["postgres"])
async def test_a_client_signs_in_works_refreshes_and_is_revoked(shelf, browser):  # noqa: F811
    token = shelf.run("token", "create", "ann").out.strip()
    caddy = Caddy(shelf.folder("caddy", {}))
    replicas = await asyncio.gather(*(Process.http(shelf, "--public-url", caddy.url) for _ in range(2)))
    await shelf.stack.enter_async_context(caddy.in_front_of([replica.url for replica in replicas]))
    page = await browser.new_page(ignore_https_errors=True)
    complaints = []
    page.on("console", lambda message: complaints.append(message.text))
    to_open = asyncio.Queue()

    async def sign_in_during(work):
        """As the person whom the client sends to the page."""
        working = asyncio.create_task(work)
        await page.goto(await asyncio.wait_for(to_open.get(), PATIENCE))
        await expect(page.locator("bdi")).to_have_text(NAME)
        await expect(page.locator("dd").last).to_contain_text("127.0.0.1")
        await page.get_by_label("token").fill("mistyped")
        await page.get_by_role("button", name="Allow").click()
        await expect(page.get_by_role("alert")).to_contain_text("unknown")
        await page.get_by_label("token").fill(token)
        await page.keyboard.press("Enter")
        return await asyncio.wait_for(working, PATIENCE)

    def grant_ids():
        return [each["id"] for each in json.loads(shelf.run("token", "list", "--json").stdout) if "client" in each]

    auth = BrowserAuth(NAME, open_url=to_open.put, http_client_factory=caddy.http_client)
    http = await shelf.stack.enter_async_context(caddy.http_client(auth=auth))
    client = Client(streamable_http_client(f"{caddy.url}/mcp", http_client=http), cache=None)
    ann = Agent(await sign_in_during(shelf.stack.enter_async_context(client)))
    for line in "abc":
        await ann.write("a.md", f"{line}\n", append=True)
    assert [text for text in complaints if "Content Security Policy" in text] == []
    (grant,) = grant_ids()

    refresh_token = shelf.cluster.sql("SELECT refresh FROM grants", shelf.url)
    shelf.cluster.sql("UPDATE grants SET access_expires = 0", shelf.url)
    assert await ann.lines("a.md") == ["a", "b", "c"]
    assert shelf.cluster.sql("SELECT refresh FROM grants", shelf.url) != refresh_token
    assert (grant_ids(), to_open.empty()) == ([grant], True)

    shelf.run("token", "revoke", grant)
    assert (await sign_in_during(ann.history("a.md"))).column(2) == ["ann"] * 3
    assert grant not in grant_ids()
    for replica in replicas:
        await replica.logs("tool=write_file")
        assert token not in replica.log
