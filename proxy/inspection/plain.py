"""Others' text, made fit for a terminal."""


def plain(text: str, length: int = 200) -> str:
    """One line, with no escape sequence."""
    line = "".join(filter(str.isprintable, " ".join(text[: 8 * length].split())))
    return line if len(line) <= length else line[: length - 1] + "…"
