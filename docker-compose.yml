# docs/operations.md says how to make the three secrets that this file asks for.
name: tempocast

x-tempocast: &tempocast
  build: .
  user: "10001"
  init: true
  restart: unless-stopped
  stop_grace_period: 20s
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  volumes: ["home:/var/lib/tempocast"] # only Numba's cache; all state is in the database
  environment: &environment
    TEMPOCAST_DATABASE_URL: postgresql://tempocast:${POSTGRES_PASSWORD:?see docs/operations.md}@database:5432/tempocast
    TEMPOCAST_BROKER_URL: redis://:${REDIS_PASSWORD:?see docs/operations.md}@broker:6379/0
    TEMPOCAST_LOG_FORMAT: json
    TEMPOCAST_LOG_REQUESTS: "true"
  logging: &logging
    driver: local # which rotates
  depends_on:
    migrate: { condition: service_completed_successfully }
    broker: { condition: service_healthy }

x-worker: &worker
  <<: *tempocast
  command: [worker]
  environment:
    <<: *environment
    TEMPOCAST_HEARTBEAT_FILE: /tmp/heartbeat
  healthcheck:
    test: [CMD-SHELL, "find $$TEMPOCAST_HEARTBEAT_FILE -mmin -1 | grep -q ."]
    interval: 20s
    start_period: 60s

services:
  database:
    image: postgres:17
    user: postgres
    restart: unless-stopped
    logging: *logging
    shm_size: 256mb
    volumes: ["database:/var/lib/postgresql/data"]
    environment:
      POSTGRES_USER: tempocast
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?see docs/operations.md}
    healthcheck:
      # Over TCP, since the server that sets up a new volume answers on the socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --port, "5432", --username, tempocast]
      interval: 5s
      start_period: 60s

  broker:
    image: redis:7.2
    user: redis
    restart: unless-stopped
    logging: *logging
    # Jobs are rows in the database, so there is nothing here to save.
    command: [redis-server, --port, "6379", --save, "", --requirepass, "${REDIS_PASSWORD:?see docs/operations.md}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?see docs/operations.md}
    healthcheck:
      test: [CMD, redis-cli, -e, -p, "6379", ping]
      interval: 5s

  migrate:
    <<: *tempocast
    command: [migrate]
    restart: "no"
    depends_on:
      database: { condition: service_healthy }

  api:
    <<: *tempocast
    command: [serve, --host, 0.0.0.0, --port, "8000", --workers, "0"]
    ports: ["${TEMPOCAST_PUBLISH:-127.0.0.1:8000}:8000"]
    environment:
      <<: *environment
      TEMPOCAST_FIRST_KEY: ${TEMPOCAST_FIRST_KEY:?see docs/operations.md}
      TEMPOCAST_ROOT_PATH: "${TEMPOCAST_ROOT_PATH:-}"
      # A proxy arrives from one of Docker's private networks, even if it runs on the host.
      TEMPOCAST_TRUSTED_PROXIES: ${TEMPOCAST_TRUSTED_PROXIES:-172.16.0.0/12,192.168.0.0/16}
    healthcheck:
      test: [CMD, python, -c, "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/ready')"]
      interval: 10s
      start_period: 60s

  worker:
    <<: *worker
    deploy: { replicas: 2 }

  gpu-worker:
    <<: *worker
    profiles: [gpu]
    build:
      context: .
      args: { TORCH_INDEX: https://pypi.org/simple }
    deploy:
      resources:
        reservations:
          devices: [{ driver: nvidia, count: 1, capabilities: [gpu] }]

volumes:
  database:
  home:
