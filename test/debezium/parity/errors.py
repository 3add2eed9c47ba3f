class CaseError(Exception):
    """A case could not be run to its end."""
