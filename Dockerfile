# The targets are `cpu`, the default, and `cuda`. See docs/installation.md.

FROM rust:1.100-trixie AS build
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/source/target \
    cargo build --release --locked -p mtqe \
    && install -D target/release/mtqe /staging/bin/mtqe \
    && install -D -m 644 -t /staging/share/doc/mtqe bindings/python/LICENSE-* \
    && python3 scripts/collect_licenses.py "$(rustc --print host-tuple)" /staging/share/doc/mtqe/LICENSE-THIRD-PARTY

# CUDA 12, since NVRTC 13 cannot compile for a V100 (sm_70). NVIDIA's wheels have the two libraries without the toolkit.
FROM python:3.14-slim-trixie AS cuda-libraries
RUN pip install --no-cache-dir --no-deps --target /opt/cuda-wheels \
    "nvidia-cublas-cu12==12.9.*" "nvidia-cuda-nvrtc-cu12==12.9.*"

FROM debian:trixie-slim AS runtime
# Debian removes superseded package versions, so a pinned one would break the build.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 1000 --create-home mtqe \
    && install -d -m 1777 /cache/huggingface /cache/mtqe /data
COPY --from=build /staging /usr/local
# The directories are writable for any user, so that `docker run --user` works.
ENV HF_HOME=/cache/huggingface MTQE_CACHE=/cache/mtqe
VOLUME ["/cache/huggingface", "/cache/mtqe"]
WORKDIR /data
USER 1000
EXPOSE 8080
ENTRYPOINT ["mtqe"]
CMD ["--help"]

FROM runtime AS cuda
COPY --from=cuda-libraries /opt/cuda-wheels /opt/cuda-wheels
# The NVIDIA Container Toolkit mounts the host's driver. Kubernetes on GKE mounts it in /usr/local/nvidia.
ENV LD_LIBRARY_PATH=/opt/cuda-wheels/nvidia/cublas/lib:/opt/cuda-wheels/nvidia/cuda_nvrtc/lib:/usr/local/nvidia/lib64 \
    NVIDIA_VISIBLE_DEVICES=all \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility

FROM runtime AS cpu
