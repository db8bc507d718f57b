# PostgreSQL with jsonlake and pg_cron, and a MinIO with sample invoices. See docs/docker.md.
name: jsonlake

x-store: &store
  STORE_ENDPOINT: http://minio:9000
  STORE_USER: &user jsonlake
  STORE_PASSWORD: &password ${JSONLAKE_PASSWORD:?choose a password of at least 8 characters}

services:
  postgres:
    build: { context: .., dockerfile: docker/Dockerfile, target: server }
    environment:
      <<: *store
      POSTGRES_DB: lake
      POSTGRES_PASSWORD: *password
      WORKLOAD: /workload
    ports: ["127.0.0.1:${JSONLAKE_PORT:-5432}:5432"]
    shm_size: 1gb # for parallel queries
    volumes:
      - postgres:/var/lib/postgresql/data
      - ../test/bench/workload:/workload:ro
      - ./load-samples.sh:/docker-entrypoint-initdb.d/20-load-samples.sh:ro
    depends_on:
      samples: { condition: service_completed_successfully }

  minio:
    image: minio/minio
    command: server /data
    environment:
      MINIO_ROOT_USER: *user
      MINIO_ROOT_PASSWORD: *password
      MINIO_UPDATE: "off"
    ports: ["127.0.0.1:${MINIO_PORT:-9000}:9000"]
    volumes: ["minio:/data"]
    healthcheck: { test: [CMD, mc, ready, local], interval: 2s, retries: 30 }

  samples:
    build: { context: .., dockerfile: docker/Dockerfile, target: samples }
    environment: *store
    depends_on:
      minio: { condition: service_healthy }

volumes:
  postgres:
  minio:
