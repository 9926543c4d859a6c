"""What the generated pages are made of."""

import re


def page(title, *blocks):
    head = (f"# {title}", "<!-- Written by `make generate`. -->")
    return "\n\n".join(block for block in (*head, *blocks) if block) + "\n"


def prose(text):
    """One line, in which no word is taken for an HTML tag."""
    return re.sub(r"(`[^`]*`)|<", lambda found: found[1] or "&lt;", " ".join(text.split()))


def table(headers, rows):
    lines = [
        "| " + " | ".join(prose(cell).replace("|", r"\|") for cell in cells) + " |"
        for cells in (headers, ["---"] * len(headers), *rows)
    ]
    return "\n".join(lines) if len(lines) > 2 else ""
