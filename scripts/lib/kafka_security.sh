# The listeners, certificates and ACLs of `scripts/kafka start --secure`.

# Name and protocol. TLS checks only the broker's certificate, and MUTUAL_TLS both.
SECURE_LISTENERS=(TLS:SSL MUTUAL_TLS:SSL SASL_PLAINTEXT:SASL_PLAINTEXT SASL_SSL:SASL_SSL)
PLAIN_USERS=(ada bob)
NEW_KEY=(-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes)

# certify DIR NAME [DAYS]: writes DIR/tls/NAME.crt and NAME.key. With -1 days it has expired.
certify() {
	local tls=$1/tls name=$2 days=${3:-365}
	[[ -e $tls/ca.key ]] || die "$1 was not started with --secure"
	[[ $name =~ ^[A-Za-z0-9_-]+$ && $name != ca ]] || die_of_usage "not a user's name: $name"
	quietly "$tls/$name.log" openssl req "${NEW_KEY[@]}" -subj "/CN=$name" \
		-keyout "$tls/$name.key" -out "$tls/$name.csr"
	quietly "$tls/$name.log" openssl x509 -req -in "$tls/$name.csr" -days "$days" \
		-CA "$tls/ca.crt" -CAkey "$tls/ca.key" -set_serial "$SRANDOM" \
		-extfile <(echo subjectAltName=IP:127.0.0.1) -out "$tls/$name.crt"
}

create_authority() {
	local tls=$1/tls
	install_commands openssl
	mkdir -p "$tls"
	quietly "$tls/ca.log" openssl req -x509 "${NEW_KEY[@]}" -subj /CN=authority -days 365 \
		-keyout "$tls/ca.key" -out "$tls/ca.crt"
	certify "$1" broker
	(umask 077 && cat "$tls"/broker.{key,crt} >"$tls/broker.pem")
}

write_logins() {
	local listener=$1 user users='' package=org.apache.kafka.common.security
	for user in "${PLAIN_USERS[@]}"; do
		users+=" user_$user=\"$user-password\""
	done
	echo "listener.name.$listener.plain.sasl.jaas.config=$package.plain.PlainLoginModule required$users;"
	printf "listener.name.$listener.%s.sasl.jaas.config=$package.scram.ScramLoginModule required;\n" \
		scram-sha-256 scram-sha-512
}

# Adds to DIR/server.properties. Clients that do not log in may do anything, as the broker itself.
add_secure_listeners() {
	local dir=$1 entry name address listeners protocols=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT
	create_authority "$dir"
	listeners=$(last_property "$dir" listeners)
	for entry in "${SECURE_LISTENERS[@]}"; do
		name=${entry%:*}
		while address=127.0.0.1:$(free_port) && [[ $listeners == *"$address"* ]]; do :; done
		listeners+=,$name://$address
		protocols+=,$entry
		echo "$address" >"$dir/bootstrap.${name,,}"
	done
	cat >>"$dir/server.properties" <<-END
		listeners=$listeners
		listener.security.protocol.map=$protocols
		authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
		super.users=User:ANONYMOUS
		ssl.keystore.type=PEM
		ssl.keystore.location=$dir/tls/broker.pem
		ssl.truststore.type=PEM
		ssl.truststore.location=$dir/tls/ca.crt
		ssl.principal.mapping.rules=RULE:^CN=(.*)\$/\$1/
		listener.name.mutual_tls.ssl.client.auth=required
		sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512
		$(write_logins sasl_plaintext)
		$(write_logins sasl_ssl)
	END
}
