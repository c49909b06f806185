FROM python:3.14-slim AS build
RUN pip install --no-cache-dir "uv==0.14.*"
WORKDIR /source
ENV UV_PROJECT_ENVIRONMENT=/opt/contextfold UV_COMPILE_BYTECODE=1 UV_PYTHON_DOWNLOADS=never UV_NO_CACHE=1
# The dependencies get a layer of their own, which a change to the code does not rebuild.
COPY pyproject.toml uv.lock ./
RUN uv sync --locked --no-dev --extra postgres --no-install-project
COPY README.md ./
COPY migrations migrations
COPY proxy proxy
RUN uv sync --locked --no-dev --extra postgres --no-editable

FROM python:3.14-slim
RUN useradd --uid 10001 --home-dir /data --no-create-home contextfold \
    && install --directory --owner contextfold --group contextfold --mode 700 /data
COPY --from=build /opt/contextfold /opt/contextfold
ENV PATH=/opt/contextfold/bin:$PATH \
    CONTEXTFOLD_HOST=0.0.0.0 \
    CONTEXTFOLD_PORT=8787 \
    CONTEXTFOLD_DATA_DIR=/data \
    HF_HOME=/data/models
USER 10001
VOLUME /data
EXPOSE 8787
HEALTHCHECK --interval=30s --timeout=10s --start-period=60s \
    CMD ["python", "-c", "import http.client, json, os; c = http.client.HTTPConnection('127.0.0.1', int(os.environ['CONTEXTFOLD_PORT'])); c.request('GET', '/health'); raise SystemExit(json.load(c.getresponse())['status'] != 'ok')"]
ENTRYPOINT ["contextfold"]
CMD ["serve"]
