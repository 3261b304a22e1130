# The pipeline on a CPU: `minefire serve` and `minefire worker cpu`.
# From the repository's root: docker build -f infra/containers/worker.Dockerfile .
FROM python:3.11-slim-bookworm

RUN apt-get update && apt-get install -y --no-install-recommends curl && rm -rf /var/lib/apt/lists/*
RUN --mount=type=bind,target=/source \
    pip install --no-cache-dir --constraint /source/constraints.txt "/source[pipeline]"

RUN useradd --create-home --uid 1000 minefire && install -d -o minefire /work /home/minefire/.cache
USER minefire
CMD ["minefire", "worker", "cpu", "/work"]
