"""Under mutual TLS, the certificate names the caller, and the policy says what it may call."""

from collections.abc import Callable
from typing import Any

import grpc
import structlog
from google.protobuf.descriptor import MethodDescriptor

from lastro.client.headers import FORWARDED
from lastro.errors import CallerNotAllowed
from lastro.tls import Identity
from lastro_runtime.rpc.contexts import Headers, caller_in
from lastro_runtime.rpc.policy import AccessPolicy, granted_as
from lastro_runtime.rpc.tls import caller_name, server_credentials

GrpcContext = grpc.aio.ServicerContext[Any, Any]
Authorize = Callable[[GrpcContext, Headers], tuple[str, bool]]
"""Returns the caller, and whether the call may have come through another replica."""

_ASKED_OF_REPLICAS = frozenset(("GetProgress", "GetTestimony"))

logger = structlog.get_logger()


def trust_headers(_: GrpcContext, headers: Headers) -> tuple[str, bool]:
    """Without TLS, which is only on loopback, a caller is who it says it is."""
    return caller_in(headers), True


class Guard:
    def __init__(self, service: str, identity: Identity, policy: AccessPolicy) -> None:
        self.policy = policy
        self._service = service
        self._identity = identity
        self._methods: set[str] = set()

    def protect(self, method: MethodDescriptor) -> Authorize:
        self._methods.add(name := granted_as(method))
        allowed, grant = self._callers_of(method, name), f"{self._service}.{name}"

        def authorize(grpc_context: GrpcContext, headers: Headers) -> tuple[str, bool]:
            (certificate,) = grpc_context.auth_context()["x509_pem_cert"]
            caller = caller_name(certificate, self._identity.current())
            # Only a replica of this service is believed about whose call it passes on.
            if by_replica := caller == self._service and FORWARDED in headers:
                caller = caller_in(headers)
            if caller not in allowed:
                logger.warning("a call was denied", caller=caller, method=grant)
                raise CallerNotAllowed(caller=caller, method=grant)
            return caller, by_replica

        return authorize

    def credentials(self) -> grpc.ServerCredentials:
        """Once every method is protected."""
        self.policy.require_known(self._service, self._methods)
        return server_credentials(self._identity)

    def _callers_of(self, method: MethodDescriptor, name: str) -> frozenset[str]:
        itself = frozenset({self._service})
        if method.containing_service.name == "PeersService":
            return itself  # Its callers speak for others, so no grant reaches it, however wide.
        if name == "ListPartitionOwners":  # The client asks it in order to route.
            return self.policy.callers_of_any(self._service) | itself
        granted = self.policy.callers_of(self._service, name)
        return granted | itself if name in _ASKED_OF_REPLICAS else granted
