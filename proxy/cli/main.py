"""The command line. A command's module is imported only when it runs, so that `--help` is quick."""

import argparse
import gc
import importlib
import io
import os
import sys
from pathlib import Path
from typing import cast

from proxy.cli import inspection_flags, memories_flags, store_flags
from proxy.cli.failure import Failure

_FIRST_USE = """\
first use:
  contextfold serve --upstream http://localhost:11434
  then set your client's base URL to http://127.0.0.1:8787/v1

Each setting is also a TOML key and a CONTEXTFOLD_* variable: `contextfold config` lists them."""


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(
        prog="contextfold",
        description="A proxy that lets any OpenAI client talk past the model's context window.",
        epilog=_FIRST_USE,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    commands = top.add_subparsers(dest="command", required=True, title="commands", metavar="COMMAND")

    shared = argparse.ArgumentParser(add_help=False)
    shared.add_argument("--config", type=Path, metavar="FILE", help="a TOML file of settings")
    shared.add_argument("--data-dir", metavar="DIR", help="where the database lives (default: your data folder)")

    serve = commands.add_parser("serve", parents=[shared], help="run the proxy")
    serve.add_argument("--upstream", metavar="URL", help="the provider's base URL")
    serve.add_argument("--port", metavar="N", help="default: 8787")
    serve.add_argument("--host", metavar="H", help="the address to listen on (default: 127.0.0.1)")
    serve.add_argument("--window", metavar="N", help="the context window in tokens (default: find out)")
    serve.add_argument("--single-user", action="store_true", default=None, help="treat every request as one person's")
    serve.add_argument("--workers", metavar="N", help="processes to run (default: 1)")
    serve.add_argument("--log-level", metavar="LEVEL", help="debug, info, warning or error (default: info)")
    commands.add_parser("config", help="print every setting, explained, as a TOML file")
    for module in (inspection_flags, memories_flags, store_flags):
        module.add_commands(commands, shared)
    return top


def main() -> None:
    arguments = parser().parse_args()
    # Our matrices are small, and idle BLAS threads spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Start-up and folds make many objects and few cycles, so the usual 700 mostly finds nothing.
    gc.set_threshold(10_000)
    cast(io.TextIOWrapper, sys.stdout).reconfigure(errors="backslashreplace")
    try:
        importlib.import_module(f"proxy.cli.{arguments.command}").run(arguments)
        sys.stdout.flush()
    except Failure as failure:
        print(f"contextfold: {failure}", file=sys.stderr)
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(130)
    except BrokenPipeError:
        # The reader has gone, as `head` does. A normal exit would flush, and fail again.
        os._exit(141)
