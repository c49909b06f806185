import base64
import hashlib

import pytest

from proxy.text.code import failed, identifiers, trouble_lines


@pytest.mark.parametrize(
    "name",
    [
        "src/foo/bar.py",
        "/etc/hosts",
        "../lib/util.ts",
        ".github/workflows/ci.yml",
        "self.config.ignore_paths",
        "parse_args",
        "camelCase",
        "HttpClient",
        "MAX_SIZE",
        "sha256",
        "docker-compose.yml",
        "eslint-plugin-react",
        "@scope/left-pad",
        "std::vector",
        "C:\\Users\\sam\\notes.txt",
    ],
)
def test_identifiers_are_whole_and_repeated(name):
    assert identifiers(f"See {name}. Then ({name}), again") == [name, name]


def test_prose_and_data_are_not_identifiers():
    digest = hashlib.sha512(b"x")
    blobs = f"{digest.hexdigest()[:40]} {base64.b64encode(digest.digest()).decode()}"
    assert identifiers(f"Plain well-known words and/or e.g. 1234567 3.14159 2027-01-05 150ms {blobs}") == []


@pytest.mark.parametrize(
    "line",
    [
        "ValueError: bad input",
        "Traceback (most recent call last):",
        "main.c:3:1: error: expected ';'",
        "a.ts(1,2): error TS2304: Cannot find name",
        "error[E0308]: mismatched types",
        "FAILED tests/test_a.py::test_b - assert 1 == 2",
        "--- FAIL: TestSum (0.00s)",
        "E       assert 1 == 2",
        "2027-01-05 10:00:00 ERROR disk full",
        "\x1b[31mERROR\x1b[0m disk full",
        "bash: frob: command not found",
        "cat: x: No such file or directory",
        "=== 2 failed, 8 passed in 1s ===",
        "  ✗ adds numbers",
    ],
)
def test_trouble_lines(line):
    assert trouble_lines(f"İ fine\n{line}\r\nfine") == [(7, 7 + len(line))]


@pytest.mark.parametrize(
    "line",
    [
        '    raise ValueError("No such file or directory")',
        "except KeyError:",
        '12:    log.error("FAILED to load")',
        "level = logging.ERROR",
        "ERROR = 40",
        "    error: string;",
        "10 passed, 0 failed",
        "Found 0 errors.",
        "tests/test_errors.py::test_failed PASSED",
    ],
)
def test_mentions_are_not_trouble(line):
    assert trouble_lines(line) == []


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        ("<returncode>1</returncode>\nfine", True),
        ("<returncode>0</returncode>\nValueError: shown by cat", False),
        ("Process exited with code 1", True),
        ("Exit code: -9", True),
        ("text\n" * 500 + "Command exited with code 2", True),
        ('{"output": "", "metadata": {"exit_code": 1}}', True),
        ('{"error": "quota exceeded"}', True),
        ('{"error": null}', False),
        ("bash: frob: command not found", True),
        ("2027-01-05 10:00:00 ERROR disk full", False),
        ("returncode = 1", False),
        ("", False),
    ],
)
def test_failed(output, expected):
    assert failed(output) is expected
