"""Runs a command with TEST_POSTGRES_URL naming a server that lasts as long as the command."""

import os
import subprocess
import sys

from support.postgres import PostgresServer

server = PostgresServer()
try:
    sys.exit(subprocess.call(sys.argv[1:], env=os.environ | {"TEST_POSTGRES_URL": server.url}))
finally:
    server.stop()
