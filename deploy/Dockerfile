# From the repository's root: docker build -f deploy/Dockerfile -t classifier-monitor .
FROM python:3.14-slim AS build
# Such as "trino,clickhouse".
ARG EXTRAS=""
WORKDIR /src
COPY pyproject.toml README.md ./
COPY monitor monitor
COPY migrations migrations
RUN python -m venv /opt/classifier-monitor \
    && /opt/classifier-monitor/bin/pip install --no-cache-dir ".${EXTRAS:+[$EXTRAS]}"

FROM python:3.14-slim
RUN groupadd --gid 10001 monitor \
    && useradd --no-log-init --uid 10001 --gid 10001 --home-dir /data --shell /usr/sbin/nologin monitor \
    && install -d -o monitor -g monitor /data
COPY --from=build /opt/classifier-monitor /opt/classifier-monitor
ENV PATH=/opt/classifier-monitor/bin:$PATH
# A number, so that Kubernetes can tell that it is not root.
USER 10001:10001
# Every command finds a config mounted at /data/monitor.yaml, and the default store goes beside it.
WORKDIR /data
EXPOSE 9750
ENTRYPOINT ["monitor"]
CMD ["run"]
