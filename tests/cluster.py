"""A throwaway PostgreSQL server on loopback, for the tests, the fault run and the benchmarks."""

import itertools
import os
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path

ADMIN = "postgres"


def find_programs():
    """The folder of the server's programs, or None. Debian keeps them off the PATH."""
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), key=lambda path: float(path.parts[-3]))
    # Under Wine that folder is in sight too, but its programs are Linux's.
    initdb = debian[-1] if debian and os.name != "nt" else shutil.which("initdb")
    return initdb and Path(initdb).resolve().parent


class Cluster:
    """Runs for the length of a `with` block. `ADMIN` needs no password, and every other role does."""

    def __init__(self, **settings):
        self._programs, self._numbers = find_programs(), itertools.count()
        self.process = None
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self._settings = {"listen_addresses": "127.0.0.1", "port": self.port, "unix_socket_directories": ""} | settings
        # PostgreSQL will not run as root. `user` holds the options of `Popen` that run a program as it does.
        is_root = hasattr(os, "geteuid") and os.geteuid() == 0
        self.user = {"user": "nobody", "extra_groups": []} if is_root else {}

    def __enter__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="agentshelf-postgres-"))
        self.data, self.log = self.folder / "data", self.folder / "log"
        try:
            if self.user:
                shutil.chown(self.folder, self.user["user"])
            self._run("initdb", "--no-sync", "--encoding=UTF8", "--locale=C", "--username", ADMIN, self.data)
            rules = f"host all {ADMIN} 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 scram-sha-256\n"
            (self.data / "pg_hba.conf").write_text(rules)
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *failure):
        self.stop()
        shutil.rmtree(self.folder)

    def start(self, **options):
        """Returns once it takes connections. `options` go to `Popen`."""
        settings = [f"--{name}={value}" for name, value in self._settings.items()]
        with self.log.open("ab") as log:
            streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            command = [self._programs / "postgres", "-D", self.data, *settings]
            self.process = subprocess.Popen(command, cwd=self.folder, **streams, **self.user, **options)
        if not self._comes_up():
            raise RuntimeError(f"PostgreSQL did not start:\n{self.log.read_text(errors='replace')[-2000:]}")

    def revive(self):
        """Wait while it recovers from a crash, and start it again if it gives up."""
        if not self._comes_up():
            self.stop()
            self.start()

    def stop(self, mode="immediate"):
        """`immediate` is as good as a crash: the next start has to recover. `fast` is a clean stop."""
        if self.process and self.process.poll() is None:
            self._run("pg_ctl", "stop", "--no-wait", "--mode", mode, "--pgdata", self.data)
            self.process.wait(60)

    def url(self, database):
        return f"postgresql://{ADMIN}@127.0.0.1:{self.port}/{database}"

    def new_database(self, options=""):
        """The URL of a new database, which is empty unless `options` name a template."""
        name = f"shelf_{next(self._numbers)}"
        self.sql(f"CREATE DATABASE {name} {options}")
        return self.url(name)

    def drop_database(self, url):
        self.sql(f"DROP DATABASE {url.rpartition('/')[2]} WITH (FORCE)")

    def sql(self, statement, url=None):
        """What psql prints for a statement."""
        return self._run("psql", "-XqAt", "--command", statement, url or self.url("postgres")).strip()

    def _comes_up(self):
        deadline = time.monotonic() + 60
        while subprocess.call([self._programs / "pg_isready", "--quiet", "--dbname", self.url("postgres")]):
            if self.process.poll() is not None or time.monotonic() > deadline:
                return False
            time.sleep(0.02)
        return True

    def _run(self, program, *arguments):
        command = [self._programs / program, *arguments]
        # A client may run as anyone, and Python starts a program far quicker if it need not change the user.
        user = {} if program == "psql" else self.user
        done = subprocess.run(command, cwd=self.folder, capture_output=True, encoding="utf-8", **user)
        if done.returncode:
            raise RuntimeError(f"{program} failed: {done.stderr}")
        return done.stdout
