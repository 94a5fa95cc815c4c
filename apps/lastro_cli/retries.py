"""The runtime's retry policy, for commands."""

import stamina

from lastro_runtime.scheduling.retry import attempts

__all__ = ["attempts"]

# By default stamina prints each retry on standard output, where a command prints its result.
stamina.instrumentation.set_on_retry_hooks(())
