"""The one error that users are meant to see."""


class InputError(ValueError):
    """Data, a model or an option that we cannot work with. The message names cause and cure."""
