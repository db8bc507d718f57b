# From the top of the repository: docker build --file docker/Dockerfile --tag jsonlake .
ARG POSTGRES_IMAGE=postgres:15-bookworm

FROM ${POSTGRES_IMAGE} AS build
COPY test/install-packages /jsonlake/test/
RUN PG_CONFIG=pg_config /jsonlake/test/install-packages make "postgresql-server-dev-$PG_MAJOR"
COPY . /jsonlake
WORKDIR /build
RUN /jsonlake/docker/build.sh /result

# Only for compose.yaml.
FROM build AS samples
COPY --from=minio/mc /usr/bin/mc /usr/local/bin/
ENV PATH=/build:$PATH
ENTRYPOINT ["/jsonlake/docker/upload-samples.sh"]

FROM ${POSTGRES_IMAGE} AS server
COPY --from=build /result/packages /tmp/packages
RUN apt-get update \
    && xargs apt-get install --yes --no-install-recommends ca-certificates "postgresql-$PG_MAJOR-cron" </tmp/packages \
    && rm -r /tmp/packages /var/lib/apt/lists/*
COPY --from=build /result/files/ /
COPY docker/create-extensions.sh /docker-entrypoint-initdb.d/10-create-extensions.sh
