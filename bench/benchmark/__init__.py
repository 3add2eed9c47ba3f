"""The benchmark behind bench/run, which builds the extension and starts PostgreSQL for it."""
