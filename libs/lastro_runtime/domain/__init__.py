"""All that a service's domain may import from the runtime. Nothing here does I/O."""

from lastro_runtime.domain.access import Access
from lastro_runtime.domain.machine import IllegalTransition, Machine
from lastro_runtime.domain.records import (
    EPOCH,
    INTERNAL,
    CallContext,
    Record,
    chain_hash,
    pack_trace,
    to_fact,
    trace_id,
    traceparent,
)
from lastro_runtime.domain.unit_of_work import (
    Command,
    Model,
    Outcome,
    State,
    Summarizer,
    Summary,
    UnitOfWork,
    Written,
)

__all__ = [
    "EPOCH",
    "INTERNAL",
    "Access",
    "CallContext",
    "Command",
    "IllegalTransition",
    "Machine",
    "Model",
    "Outcome",
    "Record",
    "State",
    "Summarizer",
    "Summary",
    "UnitOfWork",
    "Written",
    "chain_hash",
    "pack_trace",
    "to_fact",
    "trace_id",
    "traceparent",
]
