"""Tables as Markdown."""


def print_table(heading: str, rows: list[dict[str, str]]) -> None:
    """Each row maps the titles to its cells. Empty columns are left out, and so is a table without rows."""
    if not rows:
        return
    titles = [title for title in rows[0] if any(row[title] != "-" for row in rows)]
    widths = {title: max(len(title), *(len(row[title]) for row in rows)) for title in titles}
    rule = {title: "-" * width for title, width in widths.items()}
    print(f"\n{heading}:\n")
    for row in ({title: title for title in widths}, rule, *rows):
        print("| " + " | ".join(row[title].ljust(width) for title, width in widths.items()) + " |")
