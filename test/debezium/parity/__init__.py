"""The differential test: outbox_cdc and a real Debezium must write the same bytes."""
