"""The one error that users are meant to see."""


class InputError(ValueError):
    """Data, a model or an option that we cannot work with. The message names cause and cure."""


def missing_extra(purpose: str, extra: str) -> InputError:
    """Stockade is installed from a clone. Double quotes suit every shell, Windows' too."""
    return InputError(f'{purpose} needs the {extra} extra; in a clone: pip install ".[{extra}]"')
