"""Tables as Markdown."""


def print_table(rows: list[dict[str, str]]) -> None:
    """Each row maps the titles to its cells. Without rows, nothing is printed."""
    if not rows:
        return
    widths = {title: max(len(title), *(len(row[title]) for row in rows)) for title in rows[0]}
    rule = {title: "-" * width for title, width in widths.items()}
    print()
    for row in ({title: title for title in widths}, rule, *rows):
        print("| " + " | ".join(row[title].ljust(width) for title, width in widths.items()) + " |")
