"""Moves real Debezium connectors to outbox_cdc, and checks what consumers then see."""
