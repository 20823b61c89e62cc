"""The errors that arfeatures raises."""


class ArFeaturesError(Exception):
    """Bad input or a missing backend. The message names the cause."""


class BackendError(ArFeaturesError):
    """OpenGL was asked for and cannot be had."""


class InputWarning(UserWarning):
    """Part of the input was not used, or not readable. The message says which."""
