FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry --mount=type=cache,target=/src/target \
    cargo install --locked --path . --root /usr/local && strip /usr/local/bin/flowtally

# librdkafka, OpenSSL and the time zones are in the binary. It writes no file, so the container can be read-only.
FROM debian:bookworm-slim
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /usr/local/bin/flowtally /usr/local/bin/
USER 65532:65532
EXPOSE 9712
ENTRYPOINT ["flowtally"]
CMD ["--help"]
