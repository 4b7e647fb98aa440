import json
import threading
from contextlib import ExitStack, contextmanager
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from agentshelf.config import load_config
from agentshelf.internal.portal import entered
from tests.rig import Shelf, Web


class Served:
    """A server in a thread of its own, so that commands can run in this process, and a `laptop` with no store."""

    def __init__(self, scratch, stack):
        self.scratch, self._stack = scratch, stack
        (scratch.root / "laptop").mkdir()
        self.laptop = Shelf(scratch.root / "laptop")
        self.run = self.laptop.run

    def start(self, config=""):
        self.scratch.configure(config)
        serving = Web.serving(load_config(self.scratch.config, self.scratch.env))
        self._portal, self._web = self._stack.enter_context(entered(serving))
        self.url = self.laptop.env["AGENTSHELF_URL"] = self._web.url
        return self.become("ann")

    def become(self, agent):
        """Give the laptop a token for an agent, and return it."""
        self.laptop.env["AGENTSHELF_TOKEN"] = self._portal.call(partial(self._web.token, agent))
        return self.laptop.env["AGENTSHELF_TOKEN"]


@pytest.fixture
def served(scratch):
    with ExitStack() as stack:
        yield Served(scratch, stack)


@contextmanager
def mock_server(answer):
    """A server on loopback. `answer(path, body)` gives a status and JSON, or None to hang up. Yields its address."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            reply = answer(self.path, json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            if reply:
                self.send_response(reply[0])
                self.send_header("Location", "/elsewhere")
                self.end_headers()
                self.wfile.write(json.dumps(reply[1]).encode())

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
