import typer

from lastro_cli.commands.audit import evidence, reads

app = typer.Typer(help="Verify the logs, and read them as a regulator would.")
for part in (reads, evidence):
    app.add_typer(part.app)
