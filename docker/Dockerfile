# From the repository's root: docker build -f docker/Dockerfile -t streamw2v .
FROM python:3.14-slim

ARG EXTRAS=""
RUN --mount=type=bind,target=/source pip install --no-cache-dir "/source$EXTRAS"

RUN useradd --uid 10001 --no-create-home streamw2v \
    && install -d -o streamw2v -g streamw2v /data /cache
COPY docker/producer.py docker/warm.py /opt/
USER 10001
WORKDIR /data
ENV NUMBA_CACHE_DIR=/cache

# Compile the kernels now, for the default settings and this CPU. Others compile on first use.
RUN python /opt/warm.py

# The model is /data/streamw2v-model, so no command needs --model.
VOLUME ["/data", "/cache"]

# No shell stands in between: SIGTERM reaches the trainer, which saves and exits 0.
ENTRYPOINT ["streamw2v"]
CMD ["--help"]
