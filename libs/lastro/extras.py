"""The large libraries that the client, installed alone, gets only on request."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Around an import of a module that uses one of them, to say how to install it."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"this needs {error.name}: install the client with its `{extra}` extra, "
            f"as in pip install 'lastro_client-VERSION-py3-none-any.whl[{extra}]'",
            name=error.name,
        ) from error
