class ServerError(Exception):
    """A server refused a request, ended, or took too long."""


class StoppedError(ServerError):
    """A pipeline or a connector has failed, or has not caught up."""
