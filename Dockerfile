# The toolkit's image, for the charts' Jobs, the exporter and `helm test`. Build it with `./task image`.
# Any base with glibc and Python 3.11 or later, venv included, will do.
ARG BASE_IMAGE=python:3.13-slim

FROM ${BASE_IMAGE} AS build
# For a mirror, set PIP_INDEX_URL. With no network, put wheels in wheelhouse/ and set PIP_NO_INDEX=1.
ARG PIP_INDEX_URL
ARG PIP_NO_INDEX
COPY . /source
RUN python3 -m venv /opt/temporal-ops \
 && /opt/temporal-ops/bin/pip install --no-cache-dir --disable-pip-version-check \
      --find-links /source/wheelhouse --constraint /source/constraints.txt /source
# barman and PostgreSQL, for backups and restores. Nothing is fetched if the base image has them in this folder.
ENV TEMPORAL_OPS_CACHE=/var/cache/temporal-ops
# An external database is dumped by the pg_dump of its own major, and a pod cannot fetch one.
ARG OLDER_POSTGRES="12 13 14 15 16 17"
RUN /opt/temporal-ops/bin/temporal-ops backup-agent fetch ${OLDER_POSTGRES} && rm -rf ${TEMPORAL_OPS_CACHE}/conda

FROM ${BASE_IMAGE}
COPY --from=build /var/cache/temporal-ops /var/cache/temporal-ops
COPY --from=build /opt/temporal-ops /opt/temporal-ops
ENV PATH=/opt/temporal-ops/bin:${PATH} HOME=/tmp PYTHONUNBUFFERED=1 TEMPORAL_OPS_CACHE=/var/cache/temporal-ops
# PostgreSQL's programs need a name for the user that owns the bundled database, or a copy that is being verified.
RUN echo postgres:x:999:999::/tmp:/bin/sh >>/etc/passwd
# By number, so that Kubernetes can tell that it is not root.
USER 1000:1000
WORKDIR /tmp
ENTRYPOINT ["temporal-ops"]
CMD ["--help"]
