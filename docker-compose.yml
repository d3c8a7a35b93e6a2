# docs/deployment.md explains this file. To start:
#   (umask 077; for name in IDSIEVE_REDIS_PASSWORD IDSIEVE_CLUSTER_KEY; do
#     echo "$name=$(openssl rand -hex 32)"; done >> .env)
#   docker compose up --detach --wait
#   docker compose run --rm cli enroll photos --modality face
name: idsieve

x-cluster: &cluster
  IDSIEVE_BROKER: redis://:${IDSIEVE_REDIS_PASSWORD:?put one in .env, made by `openssl rand -hex 32`}@redis:6379
  IDSIEVE_CLUSTER_KEY: ${IDSIEVE_CLUSTER_KEY:?put one in .env, made by `openssl rand -hex 32`}

x-idsieve: &idsieve
  build:
    context: .
    args:
      USER_ID: ${IDSIEVE_USER_ID:-1000}
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  environment:
    <<: *cluster
    IDSIEVE_KEY: # encrypts the store, if .env has one
  volumes:
    - store:/store
    - cache:/cache
  depends_on:
    search: {condition: service_healthy}

x-worker: &worker
  <<: *idsieve
  restart: unless-stopped
  stop_grace_period: 30s
  logging:
    driver: local # rotates

x-health: &health
  interval: 30s
  timeout: 30s
  start_period: 60s

services:
  # The ledger holds every job, so Redis keeps nothing on disk. Its password goes in on standard
  # input, where `ps` does not show it.
  redis:
    image: redis:7.2-alpine
    user: redis
    restart: unless-stopped
    environment:
      REDISCLI_AUTH: ${IDSIEVE_REDIS_PASSWORD:?put one in .env, made by `openssl rand -hex 32`}
    entrypoint:
      - sh
      - -c
      - |
        exec redis-server - "$$@" <<END
        requirepass "$$REDISCLI_AUTH"
        END
      - redis-server
    command: [--save, "", --appendonly, "no"]
    healthcheck:
      test: [CMD, redis-cli, -e, ping]
      interval: 5s

  search:
    <<: *worker
    command: [worker, --role, search]
    depends_on:
      redis: {condition: service_healthy}
    healthcheck:
      <<: *health
      test: [CMD, idsieve, status, --need, search]

  enroll:
    <<: *worker
    command: [worker, --role, enroll]
    healthcheck:
      <<: *health
      test: [CMD, idsieve, status, --need, enroll]

  # The desk and the API, for this machine alone. Docker's own forwarding is named as its proxy.
  web:
    <<: *worker
    command: [serve, --host, 0.0.0.0, --proxy, "10.0.0.0/8,172.16.0.0/12,192.168.0.0/16"]
    ports:
      - 127.0.0.1:${IDSIEVE_PORT:-8000}:8000
    healthcheck:
      <<: *health
      test:
        - CMD
        - python
        - -c
        - import urllib.request as web; web.urlopen("http://127.0.0.1:8000/openapi.json")

  # More extraction, with no store and not its key: `docker compose up --detach --scale extract=4`.
  extract:
    <<: *worker
    command: [worker, --role, extract, --concurrency, "1"]
    scale: 0
    environment: *cluster
    volumes:
      - cache:/cache
    healthcheck:
      <<: *health
      test: [CMD, idsieve, status, --need, extract]

  # Runs in your folder of images, and writes its reports and backups there.
  cli:
    <<: *idsieve
    profiles: [cli]
    command: [status]
    volumes:
      - store:/store
      - cache:/cache
      - type: bind
        source: ${IDSIEVE_FILES:-.}
        target: /files

volumes:
  store:
  cache:
