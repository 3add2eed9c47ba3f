class ServerError(Exception):
    """A server refused a request, ended, or took too long."""
