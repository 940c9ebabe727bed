# Build it from the repository's root:
#   docker build -f deploy/image/Dockerfile -t postern:0.1.0 .
ARG BASE=debian:13-slim

FROM ${BASE} AS build
COPY . /source
WORKDIR /source
RUN ./run package

FROM ${BASE}
RUN --mount=from=build,source=/source/dist,target=/packages \
    apt-get update -qq \
    && apt-get install -y -qq --no-install-recommends /packages/postern_*.deb \
    && apt-get clean \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --home-dir /var/lib/postern --shell /usr/sbin/nologin postern \
    && install -d -m 700 -o postern -g postern /var/lib/postern
USER 10001:10001
# `postern` writes only to this volume and to /dev/shm.
ENV XDG_STATE_HOME=/var/lib XDG_RUNTIME_DIR=/dev/shm
VOLUME /var/lib/postern
EXPOSE 5000
ENTRYPOINT ["postern"]
CMD ["--help"]
