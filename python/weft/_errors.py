"""The exceptions that Weft raises."""


class Error(Exception):
    """The base of all. The text names the value at fault and the remedy."""


class InputError(Error, ValueError):
    """A bad argument, array or input file."""


class StorageError(Error, OSError):
    """The file system or the network failed."""


class DamagedError(Error):
    """Stored data is missing, truncated or fails its checksum."""


class NumericError(Error, ArithmeticError):
    """A value is not finite, or too large to compute with."""


class StoppedError(Error):
    """A stop was requested before the work was done."""


# In the order of Error::Kind.
BY_KIND = (InputError, StorageError, DamagedError, NumericError, StoppedError, Error)

for _type in BY_KIND:
    _type.__module__ = "weft"
