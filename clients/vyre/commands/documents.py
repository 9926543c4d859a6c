from typing import Annotated

import typer

from vyre.shell import calls, inputs, naming, output

app = typer.Typer(help="Fill templates from records.")


@app.command()
def make(
    template: Annotated[str, typer.Argument(help="A DOCX or Markdown file in your files.")],
    name: Annotated[str, typer.Argument(help="Where to keep it, ending in .pdf or .docx.")],
    record: Annotated[
        str | None, typer.Option(help="The record to fill it from: TYPE/TITLE, or its id.")
    ] = None,
    others: Annotated[
        list[str] | None, typer.Option("--with", metavar="NAME=RECORD", help="Another record.")
    ] = None,
    values: Annotated[
        list[str] | None, typer.Option("--set", metavar="NAME=TEXT", help="Another value.")
    ] = None,
    lists: Annotated[
        str, typer.Option(metavar="JSON|@FILE", help="Lists of records, by name.")
    ] = "{}",
) -> None:
    """Make a PDF or DOCX, and keep it in your files."""
    named = inputs.pairs("--with", others)
    with output.progress(f"Making {name}"):
        made = calls.call(
            "documents.make",
            template=template,
            name=name,
            record=record and naming.record(record),
            records={key: naming.record(given) for key, given in named.items()},
            values=inputs.pairs("--set", values),
            lists=inputs.json_object(lists),
        )
    output.answer(made, f"Made {name}. Save it with `vyre files get {made['id']} -o FILE`.")
