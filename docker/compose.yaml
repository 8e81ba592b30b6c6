# export STREAMW2V_TOKEN=$(openssl rand -hex 32); docker compose -f docker/compose.yaml up --build
name: streamw2v

x-streamw2v: &streamw2v
  build:
    context: ..
    dockerfile: docker/Dockerfile
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-service: &service
  <<: *streamw2v
  restart: unless-stopped
  environment:
    STREAMW2V_TOKEN: ${STREAMW2V_TOKEN:?set it to the bearer token that the HTTP API will require}
  healthcheck:
    test:
      - CMD
      - python
      - -c
      - import urllib.request; urllib.request.urlopen("http://127.0.0.1:8000/healthz")
    interval: 10s
    start_period: 60s

services:
  kafka:
    image: apache/kafka:4.4.0
    restart: unless-stopped
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    volumes:
      - kafka:/var/lib/kafka/data

  # Waits for the broker, makes the topic, and fills it if it is new.
  producer:
    <<: *streamw2v
    entrypoint: [python, /opt/producer.py, "kafka:9092", text]
    depends_on: [kafka]

  trainer:
    <<: *service
    command: train --kafka kafka:9092 --topic text --group streamw2v --serve 0.0.0.0:8000
    stop_grace_period: 2m # the last checkpoint of a large model must fit in this
    ports: ["127.0.0.1:8000:8000"]
    volumes:
      - model:/data
      - kernels:/cache
    depends_on:
      producer:
        condition: service_completed_successfully

  # Answers from the model directory, so it stays up while the trainer restarts.
  serve:
    <<: *service
    command: serve --listen 0.0.0.0:8000
    ports: ["127.0.0.1:8001:8000"]
    volumes:
      - model:/data:ro
    depends_on:
      trainer:
        condition: service_healthy

volumes:
  kafka:
  kernels:
  model:
