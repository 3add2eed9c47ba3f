class CaseError(Exception):
    """A case could not be run to its end."""


class SideStoppedError(CaseError):
    """The connector or the pipeline has failed."""
