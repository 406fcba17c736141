# Everything, for trying it out: `docker compose up --build`. See docs/monitoring.md.
# Nothing here asks for a login, so every port is published on loopback only.

x-flowtally: &flowtally
  build: .
  environment:
    FLOWTALLY_BROKERS: kafka:19092
  read_only: true
  cap_drop: [ALL]

x-health: &health
  interval: 5s
  timeout: 10s
  retries: 24

services:
  kafka:
    image: apache/kafka:4.3.1
    restart: unless-stopped
    ports: ["127.0.0.1:9092:9092"]
    # Setting one property drops the image's whole default config.
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: INTERNAL://:19092,HOST://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: INTERNAL://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INTERNAL:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INTERNAL
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_LOG_RETENTION_HOURS: 24 # Of the generated traffic. flowtally sets the retention of its own topics.
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      <<: *health
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "localhost:19092", --list]
      interval: 10s

  # The service never creates its input topic. This does, and ends.
  topic:
    <<: *flowtally
    command: [generate, --topic, traffic, --partitions, "4", --records, "1"]
    depends_on:
      kafka: { condition: service_healthy }

  generator:
    <<: *flowtally
    command: [generate, --topic, traffic, --rate, "1000"]
    restart: unless-stopped
    init: true
    depends_on:
      topic: { condition: service_completed_successfully }

  flowtally:
    <<: *flowtally
    command: [run, --config, /etc/flowtally.toml]
    restart: unless-stopped
    ports: ["127.0.0.1:9712:9712"]
    volumes: ["./config/compose.toml:/etc/flowtally.toml:ro"]
    depends_on:
      topic: { condition: service_completed_successfully }
    healthcheck:
      <<: *health
      # The image has no curl.
      test:
        - CMD
        - bash
        - -c
        - exec 3<>/dev/tcp/127.0.0.1/9712 && printf 'GET /-/ready HTTP/1.0\r\n\r\n' >&3 && grep -qx ready <&3

  prometheus:
    image: prom/prometheus:v3.13.2
    restart: unless-stopped
    ports: ["127.0.0.1:9090:9090"]
    volumes: ["./config/prometheus:/etc/prometheus:ro", "prometheus:/prometheus"]
    healthcheck:
      <<: *health
      test: [CMD, wget, -qO, /dev/null, "http://127.0.0.1:9090/-/ready"]

  alertmanager:
    image: prom/alertmanager:v0.34.0
    restart: unless-stopped
    ports: ["127.0.0.1:9093:9093"]
    volumes: ["./config/alertmanager.yml:/etc/alertmanager/alertmanager.yml:ro"]
    healthcheck:
      <<: *health
      test: [CMD, wget, -qO, /dev/null, "http://127.0.0.1:9093/-/ready"]

  grafana:
    image: grafana/grafana:13.1.3
    restart: unless-stopped
    ports: ["127.0.0.1:3000:3000"]
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/traffic.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
    volumes:
      - ./config/grafana/provisioning:/etc/grafana/provisioning:ro
      - ./config/grafana/dashboards:/etc/grafana/dashboards:ro
    depends_on:
      prometheus: { condition: service_healthy }
    healthcheck:
      <<: *health
      test: [CMD, wget, -qO, /dev/null, "http://127.0.0.1:3000/api/health"]

volumes:
  kafka:
  prometheus:
