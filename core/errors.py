"""Errors whose message is written for the user."""


class TriscopeError(Exception):
    """Something that the user can put right. The message names the cause."""


class RefusedError(TriscopeError):
    """An input that cannot be read, is past a limit, or is of another kind."""


class UsageError(TriscopeError):
    """A request that makes no sense whatever the input, such as a model that does not exist."""


class ConflictError(TriscopeError):
    """Someone else changed it first. Nothing of this user's was stored."""
