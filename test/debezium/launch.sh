# What test/debezium/run and test/debezium/migrate share.

lib=$(dirname "${BASH_SOURCE[0]}")/../../scripts/lib
HARNESS=test/debezium
source "$lib/harness.sh"

# Autovacuum's ANALYZE commits transactions, which would race with the workload's.
DIFFERENTIAL_SETTINGS=('fsync = off' 'autovacuum = off' "timezone = 'UTC'"
	'max_worker_processes = 40' 'max_replication_slots = 40' 'max_wal_senders = 20')
