FROM python:3.11-slim

# PyTorch's default build brings gigabytes of GPU libraries. For the small one, give the index that
# pytorch.org names for the compute platform "CPU": --build-arg TORCH_INDEX=...
ARG TORCH_INDEX
COPY constraints.txt /app/
RUN pip install --no-cache-dir --constraint /app/constraints.txt ${TORCH_INDEX:+--index-url "$TORCH_INDEX"} torch
COPY pyproject.toml README.md LICENSE /app/
COPY src /app/src
COPY integrations /app/integrations
RUN pip install --no-cache-dir --constraint /app/constraints.txt '/app[postgres]' \
    && useradd --system --create-home --home-dir /data nextlesson

USER nextlesson
WORKDIR /data
VOLUME /data
ENV NEXTLESSON_DATA=/data/store NEXTLESSON_HOST=0.0.0.0 NUMBA_CACHE_DIR=/data/compiled
EXPOSE 8000
HEALTHCHECK --start-period=1m CMD ["python", "-c", "import urllib.request as web; web.urlopen('http://127.0.0.1:8000/healthz')"]
ENTRYPOINT ["nextlesson"]
CMD ["serve"]
