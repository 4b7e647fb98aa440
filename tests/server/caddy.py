"""Caddy on loopback, with the example's Caddyfile and a certificate authority of its own."""

import asyncio
import shutil
import socket
import ssl
import subprocess
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import httpx2

from tests.rig import do_without
from tests.server.wire import PATIENCE

CADDYFILE = Path(__file__).parents[2] / "config" / "Caddyfile"
ON_LOOPBACK_ONLY = """{
    admin off
    default_bind 127.0.0.1
    auto_https disable_redirects
    local_certs
    skip_install_trust
}
"""


class Caddy:
    """A proxy at `url`, which is known before it starts. `authority` is the file that its clients must trust."""

    def __init__(self, folder):
        self._folder = folder
        self._program = shutil.which("caddy") or do_without("needs caddy on the PATH")
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self._host = f"localhost:{probe.getsockname()[1]}"
        self.url = f"https://{self._host}"
        self.authority = folder / "caddy/pki/authorities/local/root.crt"

    def http_client(self, **options):
        trust = ssl.create_default_context(cafile=self.authority)
        return httpx2.AsyncClient(verify=trust, trust_env=False, timeout=PATIENCE, **options)

    @asynccontextmanager
    async def in_front_of(self, urls):
        (self._folder / "Caddyfile").write_text(ON_LOOPBACK_ONLY + CADDYFILE.read_text("utf-8"), "utf-8")
        env = dict.fromkeys(("HOME", "XDG_DATA_HOME", "XDG_CONFIG_HOME"), str(self._folder))
        env |= {"SHELF_HOST": self._host, "SHELF_SERVERS": " ".join(urls)}
        with (self._folder / "log").open("wb") as log:
            process = subprocess.Popen([self._program, "run"], env=env, cwd=self._folder, stdout=log, stderr=log)
        try:
            async with asyncio.timeout(PATIENCE):
                while not await self._answers():
                    assert process.poll() is None, (self._folder / "log").read_text("utf-8")
                    await asyncio.sleep(0.1)
            yield self
        finally:
            process.kill()
            process.wait()

    async def _answers(self):
        with suppress(OSError, httpx2.TransportError):
            async with self.http_client() as http:
                return (await http.get(f"{self.url}/health")).is_success
        return False
