# A worker with system programs of your own, for Lambda or for Fargate. From the repository's root:
#
#   docker build -f infra/Dockerfile --target lambda  -t leeward-lambda  .
#   docker build -f infra/Dockerfile --target fargate -t leeward-fargate .
#
# The image holds no DAGs and no requirements: `leeward deploy` ships those.

# Any image with python3.13 on its PATH and glibc 2.36 or later.
ARG BASE=python:3.13-slim-bookworm

FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --release --locked --package leeward --package leeward-worker

FROM ${BASE} AS base
# Install your programs here, for example:
# RUN apt-get update && apt-get install --yes --no-install-recommends postgresql-client

FROM base AS lambda
COPY --from=build /source/target/release/leeward-worker /usr/local/bin/
ENTRYPOINT ["leeward-worker"]

FROM base AS fargate
COPY --from=build /source/target/release/leeward /usr/local/bin/
ENTRYPOINT ["leeward", "worker", "--own-tmp"]
