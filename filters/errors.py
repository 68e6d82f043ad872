"""The one exception that stands for a user's mistake."""


class InputError(ValueError):
    """Bad input. The message names the value, what was expected and what to do."""
