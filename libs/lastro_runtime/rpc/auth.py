"""Who is calling: what a header says on loopback, and what the certificate says under TLS."""

from collections.abc import Callable
from typing import Any
from urllib.parse import unquote

import grpc
import structlog
from google.protobuf.descriptor import MethodDescriptor

from lastro.errors import BackOfficeOnly, CallerNotAllowed, InvalidRequest
from lastro.people import canonical_person
from lastro.tls import Identity
from lastro_runtime.domain import CallContext, pack_trace
from lastro_runtime.rpc.policy import AccessPolicy, granted_as
from lastro_runtime.rpc.tls import caller_name, server_credentials

_MAX_ACTOR_LENGTH = 128

GrpcContext = grpc.aio.ServicerContext[Any, Any]
Identify = Callable[[GrpcContext], CallContext]
logger = structlog.get_logger()


class CallContextReader:
    """Reads who calls one method, and for whom. A customer gets no further than the policy says."""

    def __init__(self, method: MethodDescriptor, service: str, policy: AccessPolicy) -> None:
        self._method = method.name
        self._back_office = policy.back_office
        self._back_office_only = policy.is_back_office_only(service, granted_as(method))

    def read(self, grpc_context: GrpcContext, certified: str = "") -> CallContext:
        headers: dict[str, Any] = dict(grpc_context.invocation_metadata() or ())
        caller = certified or unquote(headers.get("lastro-caller", ""))
        typed = unquote(headers.get("lastro-person", ""))
        if max(len(caller), len(typed)) > _MAX_ACTOR_LENGTH or not (caller + typed).isprintable():
            raise InvalidRequest(
                f"lastro-caller and lastro-person take up to {_MAX_ACTOR_LENGTH} "
                "printable characters"
            )
        person = canonical_person(typed)
        if typed and not person:  # Or it would act with the caller's own, wider, authority.
            raise InvalidRequest("lastro-person is blank: name a person, or leave it out")
        trace = pack_trace(headers.get("traceparent", ""))
        context = CallContext(caller, person, trace, back_office=caller in self._back_office)
        if context.customer and self._back_office_only:
            raise BackOfficeOnly(method=self._method)
        return context


class Guard:
    def __init__(self, service: str, identity: Identity, policy: AccessPolicy) -> None:
        self._service = service
        self._identity = identity
        self._policy = policy
        self._methods: set[str] = set()

    def protect(self, method: MethodDescriptor) -> Identify:
        self._methods.add(name := granted_as(method))
        allowed, grant = self._policy.callers_of(self._service, name), f"{self._service}.{name}"
        if method.containing_service.name == "PeersService":
            # Its callers speak for others, so no grant reaches it, however wide.
            allowed = frozenset({self._service})
        contexts = CallContextReader(method, self._service, self._policy)

        def identify(grpc_context: GrpcContext) -> CallContext:
            (certificate,) = grpc_context.auth_context()["x509_pem_cert"]
            caller = caller_name(certificate, self._identity.current())
            if caller not in allowed:
                logger.warning("a call was denied", caller=caller, method=grant)
                raise CallerNotAllowed(caller=caller, method=grant)
            return contexts.read(grpc_context, caller)

        return identify

    def credentials(self) -> grpc.ServerCredentials:
        """Once every method is protected."""
        self._policy.require_known(self._service, self._methods)
        return server_credentials(self._identity)
