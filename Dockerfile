# Any Debian-like base will do whose python3 is 3.11 or newer and has the venv module.
ARG BASE=docker.io/library/python:3.11-slim-bookworm

FROM ${BASE} AS build
# TemplateFlow's templates and atlases to bake in. The defaults need none.
ARG TEMPLATES=""
ARG ATLASES=""
COPY . /src
RUN sh /src/containers/install.sh

FROM ${BASE}
ARG VERSION=""
ARG REVISION=""
LABEL org.opencontainers.image.title="boldsift" \
      org.opencontainers.image.description="From raw fMRI scans to predictions that cannot leak test data" \
      org.opencontainers.image.licenses="Apache-2.0" \
      org.opencontainers.image.version="${VERSION}" \
      org.opencontainers.image.revision="${REVISION}"
COPY --from=build /opt/boldsift /opt/boldsift
RUN sh /opt/boldsift/share/compile_stdlib.sh \
    && useradd --uid 1000 --create-home boldsift
ENV PATH="/opt/boldsift/bin:${PATH}" \
    LANG=C.UTF-8 \
    TEMPLATEFLOW_HOME=/opt/boldsift/share/templateflow
USER 1000:1000
ENTRYPOINT ["boldsift"]
CMD ["--help"]
