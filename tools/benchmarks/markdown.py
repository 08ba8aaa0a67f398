"""Tables as Markdown."""


def format_table(rows: list[dict[str, str]]) -> str:
    """Each row maps the titles to its cells. Empty columns are left out."""
    titles = [title for title in rows[0] if any(row[title] != "-" for row in rows)]
    widths = {title: max(len(title), *(len(row[title]) for row in rows)) for title in titles}
    rule = {title: "-" * width for title, width in widths.items()}
    return "\n".join(
        "| " + " | ".join(row[title].ljust(width) for title, width in widths.items()) + " |"
        for row in ({title: title for title in widths}, rule, *rows)
    )


def print_table(heading: str, rows: list[dict[str, str]]) -> None:
    """A table without rows is left out."""
    if rows:
        print(f"\n{heading}:\n\n{format_table(rows)}")
