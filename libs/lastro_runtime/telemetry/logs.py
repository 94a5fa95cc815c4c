"""A process's application logs: JSON lines on stderr. Writing one never raises."""

import logging
import sys
from typing import Any

import structlog

from lastro_runtime.telemetry import metrics


def configure_logs(service: str, level: str) -> None:
    structlog.configure(
        processors=[
            structlog.contextvars.merge_contextvars,
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper(fmt="iso"),
            structlog.processors.format_exc_info,
            structlog.processors.JSONRenderer(),
        ],
        wrapper_class=_logger_that_never_raises(level),
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
    )
    structlog.contextvars.bind_contextvars(service=service)
    logging.basicConfig(handlers=[_LibraryLogs(structlog.get_logger().bind(service=service))])


def _logger_that_never_raises(level: str) -> type[Any]:
    """Most lines are written while handling a failure, such as the full disk that stops them."""
    filtering: Any = structlog.make_filtering_bound_logger(level)

    class Logger(filtering):  # type: ignore[misc]
        def _proxy_to_logger(self, *arguments: Any, **fields: Any) -> None:
            try:
                super()._proxy_to_logger(*arguments, **fields)
            except Exception:
                metrics.LOG_LINES_LOST.inc()

    return Logger


class _LibraryLogs(logging.Handler):
    """Libraries' warnings, in the same form as ours."""

    def __init__(self, target: structlog.typing.FilteringBoundLogger) -> None:
        super().__init__()
        self._target = target

    def emit(self, record: logging.LogRecord) -> None:
        level = logging.WARNING if record.levelno <= logging.WARNING else logging.ERROR
        try:
            message = record.getMessage()
        except Exception:
            message = str(record.msg)  # Its arguments do not fit it.
        self._target.log(level, message, library=record.name, exc_info=record.exc_info)
