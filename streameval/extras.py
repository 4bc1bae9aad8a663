"""Optional packages, imported when a feature first needs them."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Turn a failed import in the block into a message that names the extra."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"{error.name} is not installed. It comes with the extra streameval[{extra}]: "
            f'run pip install ".[{extra}]" in the streameval folder.',
            name=error.name,
        ) from error
