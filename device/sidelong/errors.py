"""The one error that means "the input is wrong", as opposed to a fault in Sidelong."""


class InputError(ValueError):
    """A file, name or setting cannot be used. The message is one line that names it and the cause."""
