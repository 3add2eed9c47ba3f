"""What the tests and the benchmark share: see docs/contributing/development.md."""
