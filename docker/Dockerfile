# PostgreSQL with outbox_cdc, or the extension alone. From the top of the checkout:
#
#   docker build --pull -f docker/Dockerfile -t outbox_cdc .
#   docker build --pull -f docker/Dockerfile -t outbox_cdc-extension --target extension .

# Any tag of the official image for 15 to 18 that is based on Debian.
ARG POSTGRES_TAG=18-trixie

FROM mambaorg/micromamba:2 AS micromamba

FROM postgres:$POSTGRES_TAG AS build
# The headers must be no newer than the server, which could otherwise be unable to load the library.
RUN apt-get update && \
    apt-get install -y --no-install-recommends ca-certificates "postgresql-server-dev-$PG_MAJOR=$PG_VERSION"
COPY --from=micromamba /bin/micromamba /usr/local/bin/
COPY . /source
RUN PG_CONFIG="/usr/lib/postgresql/$PG_MAJOR/bin/pg_config" /source/scripts/bundle /bundle

# For CloudNativePG, which mounts it as a volume.
FROM scratch AS extension
COPY --from=build /bundle/ /

FROM postgres:$POSTGRES_TAG AS server
# The official image trusts no authority. initdb copies the sample to each new data directory.
RUN apt-get update && \
    apt-get install -y --no-install-recommends ca-certificates && \
    rm -rf /var/lib/apt/lists/* && \
    printf '%s\n' "shared_preload_libraries = 'outbox_cdc'" "wal_level = logical" \
        >>"/usr/share/postgresql/$PG_MAJOR/postgresql.conf.sample"
COPY --from=build /bundle/lib/ /usr/lib/postgresql/$PG_MAJOR/lib/
COPY --from=build /bundle/share/ /usr/share/postgresql/$PG_MAJOR/
COPY --from=build /bundle/licenses/ /usr/share/doc/outbox_cdc/
