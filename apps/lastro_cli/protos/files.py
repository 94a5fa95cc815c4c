"""The files that `lastro protos` writes. Other people's schemas come from installed packages."""

from importlib.resources import files
from pathlib import Path

from google.protobuf.descriptor_pb2 import FileDescriptorProto
from protovalidate import ViolationPb

from lastro_cli.protos.source import source_of

BUF_YAML = """\
version: v2
lint:
  use: [STANDARD]
  ignore: [buf, google]
"""
_ERROR_SCHEMAS = ("code.proto", "error_details.proto", "status.proto")
_RULES_HEADER = """\
// Protovalidate's rules, by Buf Technologies, under the Apache License 2.0.
// Printed from their compiled form, which has no comments.

"""


def proto_files() -> dict[str, bytes]:
    """By import path. `google/protobuf` is left out, since every compiler has its own."""
    contracts = _contracts_folder()
    found = {
        file.relative_to(contracts).as_posix(): file.read_bytes()
        for file in sorted(contracts.rglob("*.proto"))
    }
    for name in _ERROR_SCHEMAS:
        found[f"google/rpc/{name}"] = files("google.rpc").joinpath(name).read_bytes()
    rules = validation_rules()
    found[rules.name] = (_RULES_HEADER + source_of(rules)).encode()
    return found


def validation_rules() -> FileDescriptorProto:
    """`buf/validate/validate.proto`, which protovalidate ships only compiled."""
    return FileDescriptorProto.FromString(ViolationPb.desc().file.proto.to_binary())


def _contracts_folder() -> Path:
    """A wheel carries a copy of the checkout's `protos` folder."""
    here = Path(__file__).parent
    in_wheel, in_checkout = here / "contracts", here.parents[2] / "protos"
    return in_wheel if in_wheel.is_dir() else in_checkout
