# PostgreSQL with one pipeline, a Kafka broker, and a consumer that prints the changes to a table.
# It is for trying things out: Kafka has no login, and "down --volumes" discards all data.
#
#   docker compose -f docker/compose.yaml up --build --attach consumer

name: outbox_cdc

services:
  postgres:
    build:
      context: ..
      dockerfile: docker/Dockerfile
      args:
        - POSTGRES_TAG
    environment:
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-example}
      KAFKA_BROKERS: kafka:9092
    volumes:
      - ./first-event.sql:/docker-entrypoint-initdb.d/first-event.sql:ro
    ports:
      - "127.0.0.1:15432:5432"
    depends_on:
      kafka:
        condition: service_healthy
    healthcheck:
      # The server listens on TCP only once first-event.sql has run.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, postgres]
      interval: 2s
      start_period: 2m

  kafka:
    image: &kafka apache/kafka:4.4.0
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: INTERNAL://kafka:9092,HOST://kafka:19092,CONTROLLER://127.0.0.1:9093
      KAFKA_ADVERTISED_LISTENERS: INTERNAL://kafka:9092,HOST://127.0.0.1:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INTERNAL:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INTERNAL
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@127.0.0.1:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      # The pipeline creates its topics, and the consumer must not get there first.
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
    ports:
      - "127.0.0.1:19092:19092"
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:9092", --list]
      interval: 10s
      start_period: 2m

  consumer:
    image: *kafka
    entrypoint:
      - /opt/kafka/bin/kafka-console-consumer.sh
      - --bootstrap-server=kafka:9092
      - --topic=shop.public.customers
      - --from-beginning
    depends_on:
      postgres:
        condition: service_healthy
