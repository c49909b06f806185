"""A PostgreSQL server of a test's own, which it may stop and start."""

import glob
import os
import shutil
import signal
import socket
import subprocess
import tempfile
from pathlib import Path

import psutil


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def programs():
    found = shutil.which("initdb") or max(glob.glob("/usr/lib/postgresql/*/bin/initdb"), default=None)
    return found and Path(found).parent


class PostgresServer:
    def __init__(self):
        self._folder, self._port = Path(tempfile.mkdtemp()), free_port()
        self._user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
        self.url = f"postgresql://postgres:pg-password@127.0.0.1:{self._port}/postgres"
        if self._user:
            shutil.chown(self._folder, self._user)
        self._run("initdb", "-U", "postgres", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync")
        self.start()

    def start(self):
        options = f"-p {self._port} -k {self._folder} -c listen_addresses=127.0.0.1"
        self._run("pg_ctl", "start", "-w", "-l", self._folder / "log", "-o", options)

    def crash(self):
        self._run("pg_ctl", "stop", "-w", "-m", "immediate")

    def signal(self, number):
        server = psutil.Process(int((self._folder / "data/postmaster.pid").read_text().split()[0]))
        for process in (server, *server.children()):
            process.send_signal(number)

    def stop(self):
        if (self._folder / "data/postmaster.pid").exists():
            self.signal(signal.SIGCONT)
            self.crash()
        shutil.rmtree(self._folder)

    def _run(self, program, *arguments):
        command = [programs() / program, "-D", self._folder / "data", *arguments]
        subprocess.run(command, user=self._user, cwd=self._folder, check=True, stdout=subprocess.DEVNULL)
