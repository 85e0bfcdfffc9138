"""How the library reports faults and conclusions."""

import logging

logger = logging.getLogger("amble")


class Error(RuntimeError):
    """Any failure in Amble. `code` names its kind, such as "io", "bad_model" or "timeout"."""

    def __init__(self, message: str, code: str = "internal") -> None:
        super().__init__(message)
        self.code = code


class ArgumentError(Error, ValueError):
    """A call was given something that it cannot use."""

    def __init__(self, message: str, code: str = "invalid_argument") -> None:
        super().__init__(message, code)
