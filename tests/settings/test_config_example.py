"""config.example.toml explains every setting, and its values are the defaults."""

import re
import subprocess
from pathlib import Path

from support.proxy import COMMAND

from proxy.settings.loading import load_settings, setting_names

EXAMPLE = Path(__file__).parents[2] / "config.example.toml"


def test_the_file_is_what_the_command_prints():
    printed = subprocess.run([COMMAND, "config"], capture_output=True, text=True, check=True).stdout
    assert EXAMPLE.read_text() == printed, "run: contextfold config > config.example.toml"
    assert all(re.search(rf"(?m)^#?\[*{name.rpartition('.')[2]}\b", printed) for name in setting_names())


def test_it_changes_nothing_as_it_is_or_with_its_values_switched_on(tmp_path):
    without_lists = re.sub(r"(?ms)^#\[\[.*?(?=^\[|\Z)", "", EXAMPLE.read_text())
    (switched_on := tmp_path / "on.toml").write_text(re.sub(r"(?m)^#(\w+ = )", r"\1", without_lists))
    assert load_settings({}, EXAMPLE) == load_settings({}, switched_on) == load_settings({})
