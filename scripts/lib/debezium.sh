# What the Python in test/support needs in order to run Debezium beside the extension.

DEBEZIUM_VERSION=3.7.1.Final

download_debezium() {
	local dir=$1
	download_jars "$dir" "io.debezium:debezium-connector-postgres:$DEBEZIUM_VERSION"
	# Kafka Connect supplies these.
	rm -f "$dir"/lib/{kafka-clients,connect-api,slf4j}-*.jar
	mkdir "$dir/plugins"
	mv "$dir/lib" "$dir/plugins/debezium"
}

# Exports CONNECT_PLUGINS.
use_debezium() {
	local dir=$OUTBOX_CDC_CACHE/debezium-$DEBEZIUM_VERSION
	"$REPO/scripts/kafka" fetch
	cache_once "$dir" download_debezium "$dir"
	export CONNECT_PLUGINS=$dir/plugins
}
