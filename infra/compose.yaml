# The stack for many machines: docs/deployment.md. Settings come from the environment, or from .env here.
name: minefire

x-s3: &s3
  AWS_ACCESS_KEY_ID: minefire
  AWS_SECRET_ACCESS_KEY: ${S3_SECRET_KEY:?set S3_SECRET_KEY}
  AWS_ENDPOINT_URL: http://s3:8333
  AWS_DEFAULT_REGION: us-east-1

x-minefire: &minefire
  build: {context: .., dockerfile: infra/containers/worker.Dockerfile}
  init: true
  restart: unless-stopped
  stop_grace_period: 60s

x-worker: &worker
  <<: *minefire
  environment:
    <<: *s3
    MINEFIRE_PASSWORD: ${MINEFIRE_PASSWORD:?set MINEFIRE_PASSWORD}
    MLFLOW_TRACKING_URI: http://control:5000
    PREFECT_API_URL: http://control:4200/api
  depends_on:
    control: {condition: service_healthy}

services:
  postgres:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: minefire
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD}
      POSTGRES_DB: mlflow
    configs:
      - {source: databases, target: /docker-entrypoint-initdb.d/databases.sql}
    volumes: [postgres:/var/lib/postgresql/data]
    healthcheck:
      # Over TCP, because the socket already answers while the databases are being made.
      test: [CMD, pg_isready, --host=postgres, --port=5432, --username=minefire]
      interval: 5s
      start_period: 60s

  s3:
    image: chrislusf/seaweedfs:4.18
    restart: unless-stopped
    environment: *s3
    # Only the S3 port asks for credentials, so the others stay on the container's loopback.
    command:
      - server
      - -dir=/data
      - -ip=127.0.0.1
      - -ip.bind=127.0.0.1
      - -master.telemetry=false
      - -master.volumeSizeLimitMB=1024
      - -volume.max=0
      - -s3
      - -s3.ip.bind=0.0.0.0
      - -s3.port.iceberg=0
    ports: ["${LISTEN_ADDRESS:-127.0.0.1}:8333:8333"]
    volumes: [s3:/data]
    healthcheck:
      test: [CMD, wget, --quiet, --output-document=/dev/null, "http://s3:8333/status"]
      interval: 5s
      start_period: 60s

  # MLflow, Prefect, and the worker that runs the workspace's flow
  control:
    <<: *minefire
    command: [minefire, serve, --host=0.0.0.0, --mlflow-port=5000, --prefect-port=4200]
    working_dir: /workspace
    environment:
      <<: *s3
      MINEFIRE_PASSWORD: ${MINEFIRE_PASSWORD:?set MINEFIRE_PASSWORD}
      MINEFIRE_READER_PASSWORD: ${MINEFIRE_READER_PASSWORD:?set MINEFIRE_READER_PASSWORD}
      MINEFIRE_PUBLIC_NAME: ${MINEFIRE_PUBLIC_NAME:-localhost}
      MINEFIRE_NODE_PASSWORD: ${MINEFIRE_NODE_PASSWORD:-}
      MINEFIRE_WEBHOOK_URL: ${MINEFIRE_WEBHOOK_URL:-}
      MLFLOW_ARTIFACTS_DESTINATION: s3://minefire/mlflow
      MLFLOW_BACKEND_STORE_URI: postgresql+psycopg2://minefire@postgres:5432/mlflow
      PREFECT_SERVER_DATABASE_CONNECTION_URL: postgresql+asyncpg://minefire@postgres:5432/prefect
      # Not in the addresses above, which servers log, and where some signs would need escaping
      PGPASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD}
    ports:
      - "${LISTEN_ADDRESS:-127.0.0.1}:5000:5000"
      - "${LISTEN_ADDRESS:-127.0.0.1}:4200:4200"
      - "${LISTEN_ADDRESS:-127.0.0.1}:8090:8090"
    volumes:
      - ${WORKSPACE:?set WORKSPACE to a folder that minefire init made}:/workspace
      - cache:/home/minefire/.cache
    depends_on:
      postgres: {condition: service_healthy}
      s3: {condition: service_healthy}
    healthcheck:
      test: [CMD, curl, --fail, --fail-early, --silent, "http://control:5000/health", "http://control:4200/api/health"]
      interval: 10s
      start_period: 300s

  # Each replica gets a volume of its own.
  worker:
    <<: *worker
    command: [minefire, worker, cpu, /work]
    volumes: [/work, "cache:/home/minefire/.cache"]

  gpu-worker:
    <<: *worker
    profiles: [gpu]
    build: {context: .., dockerfile: infra/containers/worker-cuda.Dockerfile}
    command: [minefire, worker, gpu, /work]
    volumes: [/work, "cache:/home/minefire/.cache"]
    shm_size: 2gb
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: all, capabilities: [gpu]}]

configs:
  databases:
    content: CREATE DATABASE prefect;

volumes:
  cache:
  postgres:
  s3:
