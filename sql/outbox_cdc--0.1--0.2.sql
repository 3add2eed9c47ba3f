\echo Use "ALTER EXTENSION outbox_cdc UPDATE TO '0.2'" to load this file. \quit

-- Others may be able to create objects in the extension's schema, so no name is looked up there.
SET LOCAL search_path TO pg_catalog, pg_temp;
