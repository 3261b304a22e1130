# A worker for NVIDIA GPUs. PyTorch's and ONNX Runtime's wheels bring CUDA; the host brings the driver.
# From the repository's root: docker build -f infra/containers/worker-cuda.Dockerfile .
FROM python:3.11-slim-bookworm

RUN --mount=type=bind,target=/source \
    pip install --no-cache-dir --constraint /source/constraints.txt "/source[pipeline-gpu]"

RUN useradd --create-home --uid 1000 minefire && install -d -o minefire /work /home/minefire/.cache
USER minefire
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility
CMD ["minefire", "worker", "gpu", "/work"]
