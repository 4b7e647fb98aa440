"""Real Chromium, on a real `agentshelf ui` process."""

import os
import shutil
from contextlib import asynccontextmanager

import pytest
from playwright.async_api import async_playwright, expect

from tests import forks
from tests.rig import do_without

expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
async def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        do_without("needs chromium on the PATH")
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=program)
        yield browser
        await browser.close()


class Running:
    """A viewer's process. `address` is what it printed, and `top` that without the secret."""

    def __init__(self, process, address):
        self.process, self.address, self.top = process, address, address.partition("/?")[0]

    @classmethod
    @asynccontextmanager
    async def on(cls, shelf, *options):
        process = await forks.start(["ui", "--port", "0", *options], shelf.env, shelf.home)
        running = cls(process, (await process.stdout.readline()).decode().strip())
        try:
            yield running
        finally:
            await running.stop()

    async def stop(self):
        if self.process.returncode is None:
            self.process.terminate()
        log = (await self.process.communicate())[1].decode()
        assert "failed" not in log, log
        assert self.process.returncode == 0 or os.name == "nt", log


class Person:
    """Someone at a browser. `errors` is what its console has complained of, and `requests` all that it asked for."""

    def __init__(self, page, viewer):
        self.page, self.viewer, self.errors, self.requests = page, viewer, [], []
        page.on("console", lambda message: message.type == "error" and self.errors.append(message.text))
        page.on("pageerror", lambda error: self.errors.append(str(error)))
        page.on("request", lambda request: self.requests.append(request.url))

    async def go(self, route):
        return await self.page.goto(self.viewer.top + route)

    async def click(self, name, role="link"):
        async with self.page.expect_navigation():
            await self.page.get_by_role(role, name=name).first.click()

    async def press(self, name):
        async with self.page.expect_navigation():
            await self.page.get_by_role("button", name=name, exact=True).first.click()

    async def texts(self, selector):
        return [" ".join(text.split()) for text in await self.page.locator(selector).all_inner_texts()]

    async def text(self, selector="main"):
        return " ".join(await self.texts(selector))

    async def retype(self, old, new):
        await self.page.fill("#text", (await self.page.input_value("#text")).replace(old, new))

    def was_refused(self, status):
        """Chromium logs the status of a page that reports a failure. Insist on that, and on nothing else."""
        assert [f"status of {status}" in error for error in self.errors] == [True]
        self.errors.clear()


@pytest.fixture
async def visit(shelf, browser):
    """Starts the viewer on the config as it is then. The test fails if the console has an error, or another host a visit."""
    people = []

    async def start(*options):
        viewer = await shelf.stack.enter_async_context(Running.on(shelf, *options))
        context = await shelf.stack.enter_async_context(await browser.new_context())
        people.append(Person(await context.new_page(), viewer))
        await people[-1].page.goto(viewer.address)
        return people[-1]

    yield start
    for person in people:
        assert person.errors == []
        assert [url for url in person.requests if not url.startswith(f"{person.viewer.top}/")] == []
