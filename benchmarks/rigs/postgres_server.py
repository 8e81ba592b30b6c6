"""A real PostgreSQL on loopback, from the programs in $POSTGRES_BIN or on PATH."""

import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import psycopg

PASSWORD = "tr0ub4dor"
INITDB = shutil.which("initdb", path=os.environ.get("POSTGRES_BIN"))


class Postgres:
    def __init__(self):
        self._programs = Path(INITDB).resolve().parent
        self._folder = Path(tempfile.mkdtemp(prefix="streamw2v-postgres-"))
        self._user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
        (self._folder / "password").write_text(PASSWORD)
        if self._user:
            shutil.chown(self._folder, self._user)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.address = f"127.0.0.1:{probe.getsockname()[1]}"
        self.url = f"postgresql://owner:{PASSWORD}@{self.address}/postgres"

    def __enter__(self):
        login = ["-U", "owner", "--pwfile", "password", "-A", "scram-sha-256"]
        self._run("initdb", "-D", "data", "--no-sync", "-E", "UTF8", "--no-locale", *login)
        self.start()
        return self

    def __exit__(self, *_):
        self.crash()
        shutil.rmtree(self._folder)

    def start(self):
        host, port = self.address.split(":")
        options = f"-h {host} -p {port} -k '' -c fsync=off -c autovacuum_naptime=1"
        self._run("pg_ctl", "start", "-D", "data", "-l", "log", "-o", options)

    def crash(self):
        self._run("pg_ctl", "stop", "-D", "data", "-m", "immediate")

    def connect(self):
        return psycopg.connect(self.url)

    def sql(self, query):
        with self.connect() as connection:
            cursor = connection.execute(query)
            return cursor.fetchall() if cursor.description else None

    def _run(self, program, *args):
        command = [self._programs / program, *args]
        done = subprocess.run(command, user=self._user, cwd=self._folder, capture_output=True)
        assert done.returncode == 0, done.stderr.decode()
