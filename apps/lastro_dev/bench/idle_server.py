"""A `grpc.aio` server that does nothing: the ceiling of one Python process."""

import sys

import grpc
import uvloop

METHOD = "/lastro.bench/Nothing"


async def serve(address: str) -> None:
    async def nothing(*_: object) -> bytes:
        return b""

    service, method = METHOD.strip("/").split("/")
    handlers: dict[str, grpc.RpcMethodHandler[bytes, bytes]]
    handlers = {method: grpc.unary_unary_rpc_method_handler(nothing)}
    server = grpc.aio.server(handlers=[grpc.method_handlers_generic_handler(service, handlers)])
    server.add_insecure_port(address)
    await server.start()
    await server.wait_for_termination()


if __name__ == "__main__":
    uvloop.run(serve(sys.argv[1]))
