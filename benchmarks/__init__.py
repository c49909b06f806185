"""Benchmarks, each run as `uv run python -m benchmarks.NAME`. They borrow the tests' stand-ins."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
