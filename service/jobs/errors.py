"""Why the service turns down a request that is well formed."""

from torchbisect.runners.common.errors import BadInputError


class NotFoundError(BadInputError):
    """No such repro, result or job."""


class ConflictError(BadInputError):
    """The request conflicts with the current state of a repro or job."""


class QueueFullError(BadInputError):
    """Too many jobs are waiting."""
