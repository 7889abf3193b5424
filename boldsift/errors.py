"""Problems that a user can mend, each with its exit code from the BIDS execution draft."""


class BoldsiftError(Exception):
    """A problem whose message names the file, the cause and the remedy."""

    exit_code = 1


class InvalidDatasetError(BoldsiftError):
    """The input is not a dataset that boldsift can read."""

    exit_code = 16


class NothingSelectedError(BoldsiftError):
    """The filters or quality gates leave nothing to work on."""

    exit_code = 18


class UsageError(BoldsiftError):
    """An option is wrong, or asks for what the input cannot give."""

    exit_code = 64


class BadDataError(BoldsiftError):
    """A file's content is damaged, contradictory or ambiguous."""

    exit_code = 65


class MissingInputError(BoldsiftError):
    """A file or folder that is needed is not there."""

    exit_code = 66


class NotWritableError(BoldsiftError):
    """An output cannot be written."""

    exit_code = 73


class LeftOutError(BoldsiftError):
    """A run cannot support a step. The reason is reported, and the rest goes on."""

    exit_code = 0
