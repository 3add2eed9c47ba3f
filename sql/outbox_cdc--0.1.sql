\echo Use "CREATE EXTENSION outbox_cdc" to load this file. \quit

CREATE SCHEMA outbox_cdc;
