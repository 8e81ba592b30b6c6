# Adds a Ray cluster to compose.yaml, and moves the training onto it:
#   export RAY_AUTH_TOKEN=$(openssl rand -hex 32)
#   docker compose -f docker/compose.yaml -f docker/compose.ray.yaml up --build
x-ray-node: &ray-node
  build:
    context: ..
    dockerfile: docker/Dockerfile
    args:
      EXTRAS: "[ray]"
  shm_size: 2g # rounds travel through it; a new worker's copy of the model must fit
  environment:
    HOME: /tmp
    RAY_AUTH_MODE: token
    RAY_AUTH_TOKEN: ${RAY_AUTH_TOKEN:?set it to the token that the Ray nodes will require}
    RAY_USAGE_STATS_ENABLED: "0"

x-ray-service: &ray-service
  <<: *ray-node
  entrypoint: [ray, start, --block]
  networks: [ray]
  restart: unless-stopped
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  ray-head:
    <<: *ray-service
    command: --head --port 6379 --num-cpus 0 --include-dashboard false

  ray-node:
    <<: *ray-service
    command: --address ray-head:6379
    deploy:
      replicas: 2
    volumes:
      - kernels:/cache
    depends_on: [ray-head]

  # The driver must be on a node, so this starts one that takes no work.
  trainer:
    <<: *ray-node
    entrypoint:
      - sh
      - -c
      - ray start --address ray-head:6379 --num-cpus 0 && exec streamw2v "$$@"
      - sh
    command: >-
      train --ray ray-head:6379 --workers 2
      --kafka kafka:9092 --topic text --group streamw2v --serve 0.0.0.0:8000
    networks: [default, ray]
    depends_on:
      ray-node:
        condition: service_started

  kafka:
    networks: [default, ray]

networks:
  # Ray runs code for whoever it lets in, and its head asks cloud metadata addresses where it is.
  ray:
    internal: true
