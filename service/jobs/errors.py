"""Why the service turns down a request that is well formed."""

from runners.common.errors import BadInputError


class NotFoundError(BadInputError):
    """No such repro, result or job."""


class ConflictError(BadInputError):
    """It does not fit the state that the thing is in."""


class QueueFullError(BadInputError):
    """Too many jobs are waiting."""
