# An edge node. Mount its settings at /etc/minefire/node.yaml and a volume at /var/lib/minefire-edge.
# From the repository's root: docker build -f infra/containers/node.Dockerfile .
FROM python:3.11-slim-bookworm

RUN --mount=type=bind,target=/source \
    pip install --no-cache-dir --constraint /source/constraints.txt "/source[edge]"

RUN useradd --create-home --uid 1000 --groups video minefire && install -d -o minefire /var/lib/minefire-edge
USER minefire
ENV STATE_DIRECTORY=/var/lib/minefire-edge
VOLUME /var/lib/minefire-edge
CMD ["minefire", "edge", "run", "/etc/minefire/node.yaml"]
