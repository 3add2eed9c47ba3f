"""PostgreSQL, Kafka and Debezium, as the benchmark and the differential test drive them."""
