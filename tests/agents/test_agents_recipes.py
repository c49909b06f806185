"""The recipes in the docs run as written."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

RECIPES = (Path(__file__).parents[2] / "docs" / "clients.md").read_text()


@pytest.mark.parametrize(
    ("opening", "runner", "calls"), [("sh\ncurl", "sh", 1), ("python\n", sys.executable, 2)], ids=["curl", "python"]
)
def test_a_recipe_reaches_the_provider(provider, proxy, opening, runner, calls):
    code = re.search(rf"```(?={opening})\w+\n(.*?)```", RECIPES, re.S)[1].replace("http://127.0.0.1:8787", proxy.url)
    env = os.environ | {"OPENAI_API_KEY": "sk-own", "no_proxy": "*"}
    assert "Noted." in subprocess.run([runner, "-c", code], env=env, capture_output=True, text=True).stdout
    assert [seen.headers["Authorization"] for seen in provider.seen] == ["Bearer sk-own"] * calls
