"""Turns failures of the layers beneath into the client's own errors."""

from collections.abc import Iterator
from contextlib import contextmanager

from userruntime.api.reasons import Refusal
from userruntime.errors import ClientError, ClusterError, RuntimeFailed
from userruntime.kube.api import TRANSPORT_ERRORS, ApiError


@contextmanager
def as_client_errors() -> Iterator[None]:
    """Keep it around our own requests: the caller's code may raise the same errors."""
    try:
        yield
    except ClientError:
        raise  # TimedOut is a TimeoutError too
    except Refusal as refusal:
        raise RuntimeFailed(refusal.reason, refusal.message) from None
    except ApiError as error:
        raise ClusterError(error.message, error.code) from error
    except TRANSPORT_ERRORS as error:
        cause = str(error) or "it did not answer in time"
        raise ClusterError(f"cannot reach the API server: {cause}") from error
