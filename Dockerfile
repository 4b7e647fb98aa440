FROM python:3.13-slim AS build
WORKDIR /source
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY src src
RUN python -m venv --without-pip /app \
    && python -m pip --python /app/bin/python install --no-cache-dir --compile \
        --constraint constraints.txt ".[documents,postgres,semantic]"

FROM python:3.13-slim
COPY --from=build /app /app
# Folders and not files, so that the config may be missing, and a store that it names wins.
ENV PATH=/app/bin:$PATH \
    HOME=/data \
    AGENTSHELF_DATA_DIR=/data \
    AGENTSHELF_CONFIG_DIR=/config
# The base image has no bytecode for the standard library, and only root can write it. Importing compiles what we use.
RUN python -c "import agentshelf.cli, agentshelf.config.reader, agentshelf.server.handlers, urllib.request" \
    && python -c "import agentshelf.storage.postgres, agentshelf.viewer, uvicorn" \
    && install -d -o 10001 -g 10001 /data \
    && install -d /config
USER 10001:10001
WORKDIR /data
VOLUME /data
EXPOSE 8000
# No proxy, as Docker may hand one to every container.
HEALTHCHECK --interval=30s --timeout=10s --start-period=20s \
    CMD ["python", "-I", "-c", "import urllib.request as u; u.build_opener(u.ProxyHandler({})).open('http://127.0.0.1:8000/readiness', timeout=8)"]
ENTRYPOINT ["agentshelf"]
CMD ["serve", "--http", "--host", "0.0.0.0", "--port", "8000"]
