"""The errors that smmseg raises on purpose. Each message is one line, fit to show a user."""


class SmmsegError(Exception):
    """The root of every error below. The command line prints it and exits with code 2."""


class InputError(SmmsegError, ValueError):
    """An image, mask, annotation or transform that cannot be used."""


class SettingsError(SmmsegError, ValueError):
    """An unknown setting, or a value outside its range."""


class LimitError(SmmsegError):
    """A job past a stated limit, or too large for the memory at hand."""


class OutputError(SmmsegError):
    """A result that cannot be written, or not without losing something."""


class ConvergenceWarning(UserWarning):
    """A fit reached its iteration limit while pixels were still changing class."""


class ResultWarning(UserWarning):
    """A result that cannot be what was asked for."""
