"""Lint the contracts and generate their Python code."""

import argparse
import subprocess
import sys
import tempfile
from importlib import import_module
from pathlib import Path

from google.protobuf.descriptor_pb2 import FileDescriptorSet
from protovalidate import ViolationPb

PROTOS = Path("protos")
LIBS = Path("libs")
RULES = "buf/validate/validate.proto"
LINT = '{"version": "v2", "lint": {"use": ["STANDARD", "COMMENTS"]}}'
MODULES = ("python_out=", "grpc_python_out=")
TYPE_STUBS = ("mypy_out=quiet:", "mypy_grpc_out=quiet:")
WELL_KNOWN = ("descriptor", "any", "duration", "field_mask", "timestamp")


def importable() -> FileDescriptorSet:
    """What contracts may import, taken from installed packages so that nothing is vendored."""
    files = FileDescriptorSet()
    for module in (*(f"google.protobuf.{name}" for name in WELL_KNOWN), "google.rpc.status"):
        import_module(f"{module}_pb2").DESCRIPTOR.CopyToProto(files.file.add())
    files.file.add().ParseFromString(ViolationPb.desc().file.proto.to_binary())
    return files


def protoc(known: FileDescriptorSet, scratch: Path, *flags: str) -> None:
    descriptors = scratch / "known.binpb"
    descriptors.write_bytes(known.SerializeToString())
    sources = sorted(str(path.relative_to(PROTOS)) for path in PROTOS.rglob("*.proto"))
    command = [sys.executable, "-m", "grpc_tools.protoc", f"--descriptor_set_in={descriptors}"]
    subprocess.run([*command, *flags, *sources], check=True)


def compile_image(scratch: Path) -> Path:
    image = scratch / "image.binpb"
    everything = ("--include_imports", "--include_source_info")
    protoc(importable(), scratch, f"-I{PROTOS}", f"-o{image}", *everything)
    return image


def run_plugins(image: Path, scratch: Path, *plugins: str) -> dict[Path, bytes]:
    """The code that they write, by its path under `libs`."""
    # Rules live on in each field's options. Their import would need a `buf` Python package.
    files = FileDescriptorSet.FromString(image.read_bytes())
    for file in files.file:
        if RULES in file.dependency:
            file.dependency.remove(RULES)
    protoc(files, scratch, *(f"--{plugin}{scratch}" for plugin in plugins))

    code = {path.relative_to(scratch): path.read_bytes() for path in scratch.rglob("*_pb2*")}
    for file in files.file:
        if not file.service:
            for suffix in ("py", "pyi"):
                code.pop(Path(file.name.replace(".proto", f"_pb2_grpc.{suffix}")), None)
    return code


def generate(scratch: Path) -> dict[Path, bytes]:
    image = compile_image(scratch)
    subprocess.run(["buf", "lint", image, "--path", "lastro", "--config", LINT], check=True)
    code = {
        LIBS / path: accept_times(content) if path.suffix == ".pyi" else content
        for path, content in run_plugins(image, scratch, *MODULES, *TYPE_STUBS).items()
    }
    return code | {folder / "__init__.py": b"" for path in code for folder in path.parents[:2]}


def accept_times(stub: bytes) -> bytes:
    """Constructors take a `datetime` or a `timedelta` too, which the generated types leave out."""
    wider = stub.replace(b".Timestamp | None = ", b".Timestamp | _datetime.datetime | None = ")
    wider = wider.replace(b".Duration | None = ", b".Duration | _datetime.timedelta | None = ")
    if wider == stub:
        return stub
    return wider.replace(b"\nimport sys\n", b"\nimport datetime as _datetime\nimport sys\n", 1)


def write_modules(folder: Path) -> None:
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        for path, content in run_plugins(compile_image(scratch), scratch, *MODULES).items():
            (folder / path).write_bytes(content)


def update_checkout(*, check: bool) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        code = generate(Path(scratch))
    stale = {path for path in code if not path.exists() or path.read_bytes() != code[path]}
    orphans = set(LIBS.rglob("v*/*_pb2*.py*")) - code.keys() - set(LIBS.rglob("*.pyc"))
    if check and stale | orphans:
        sys.exit(f"Run `make protos`. Out of date: {', '.join(map(str, sorted(stale | orphans)))}")
    for path in stale:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(code[path])
    for path in orphans:
        path.unlink()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="only fail if that code is stale")
    parser.add_argument(
        "--modules-into",
        type=Path,
        metavar="DIR",
        help="only write the modules, into DIR",
    )
    arguments = parser.parse_args()
    if arguments.modules_into:
        write_modules(arguments.modules_into)
    else:
        update_checkout(check=arguments.check)


if __name__ == "__main__":
    main()
