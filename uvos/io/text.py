"""Reading small text files, and writing text into tables."""

from pathlib import Path

from uvos.errors import UserError


def read_text(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise UserError(f"{path}: not readable as UTF-8 text ({error})") from error


def read_lines(path: Path) -> list[str]:
    """The lines that are not blank, stripped."""
    return [line.strip() for line in read_text(path).splitlines() if line.strip()]


def cell(text: str) -> str:
    """For a CSV file: with an apostrophe in front of what a spreadsheet would run as a formula."""
    return f"'{text}" if text.lstrip(" ").startswith(("=", "+", "-", "@", "\t", "\r", "\n")) else text
