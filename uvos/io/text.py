def cell(text: str) -> str:
    """For a CSV file: with an apostrophe in front of what a spreadsheet would run as a formula."""
    return f"'{text}" if text.lstrip(" ").startswith(("=", "+", "-", "@", "\t", "\r", "\n")) else text
