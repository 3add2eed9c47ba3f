"""PostgreSQL, Kafka and Debezium, as the benchmark and the test suites drive them."""
