FROM debian:bookworm-slim
WORKDIR /app
COPY server-log.txt server.log
