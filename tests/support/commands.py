"""Runs the `contextfold` command in this process."""

from dataclasses import dataclass
from unittest import mock

from proxy.cli.main import main


@dataclass
class Ran:
    status: int
    out: str
    err: str


def run_command(capsys, *arguments):
    status = 0
    with mock.patch("sys.argv", ["contextfold", *map(str, arguments)]):
        try:
            main()
        except SystemExit as ended:
            status = ended.code
    return Ran(status, *capsys.readouterr())
