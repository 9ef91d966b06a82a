"""What Tutti raises."""


class Error(RuntimeError):
    """The base of the others. By itself it means that the system or the network refused something."""

    __module__ = "tutti"


class ArgumentError(Error, ValueError):
    """A call or a setting is invalid. Nothing was sent."""

    __module__ = "tutti"


class DisagreementError(Error):
    """The ranks made different calls. After a collective, the communicator is unusable."""

    __module__ = "tutti"


class PeerError(Error):
    """A rank died, aborted or did not arrive in time. After a collective, the communicator is unusable."""

    __module__ = "tutti"
