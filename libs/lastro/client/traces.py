"""The caller's OpenTelemetry span. A program that has not loaded OpenTelemetry has none."""

import sys


def current_traceparent() -> str:
    """Empty unless it is sampled: carrying a trace costs something at every step."""
    # Another thread may be halfway through importing it.
    get_current_span = getattr(sys.modules.get("opentelemetry.trace"), "get_current_span", None)
    if get_current_span is None:
        return ""
    span = get_current_span().get_span_context()
    if not span.trace_flags.sampled:
        return ""
    return f"00-{span.trace_id:032x}-{span.span_id:016x}-{span.trace_flags:02x}"
