class InputError(ValueError):
    """Bad input: something that the user can put right. The message names the cause and the remedy."""

    __module__ = "graft"
