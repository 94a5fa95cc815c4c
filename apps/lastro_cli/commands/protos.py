from pathlib import Path
from typing import Annotated

import typer

from lastro_cli.output import emit, tell

app = typer.Typer()


@app.command()
def protos(
    out: Annotated[Path, typer.Option(metavar="DIR", file_okay=False, help="Where to write them.")],
) -> None:
    """Write the .proto files, with their imports and a buf.yaml. Needs no running stack."""
    from lastro_cli.protos.files import BUF_YAML, proto_files

    files = proto_files()
    for name, content in files.items():
        (out / name).parent.mkdir(parents=True, exist_ok=True)
        (out / name).write_bytes(content)
    config = out / "buf.yaml"
    if not config.exists():
        config.write_text(BUF_YAML)
    elif config.read_bytes() != BUF_YAML.encode():
        tell(f"Keeping your own {config}.")
    emit({"folder": out, "file_count": len(files)})
