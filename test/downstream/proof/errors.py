class ProofError(Exception):
    """A consumer failed, or its copy differs from the source."""
