"""What the TAP tests, the suites in test/ and the benchmark share: see docs/development.md."""
