import typer

app = typer.Typer()


@app.command()
async def demo() -> None:
    """Follow one customer's money through a bank of its own. Needs no running stack."""
    from lastro_dev.demo.story import tell_story

    await tell_story()
