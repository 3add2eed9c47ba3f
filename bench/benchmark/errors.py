class BenchmarkError(Exception):
    """The run cannot give figures that can be trusted."""
