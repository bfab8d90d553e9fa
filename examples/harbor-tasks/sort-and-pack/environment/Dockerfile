FROM debian:bookworm-slim
WORKDIR /app
RUN printf '%s\n' 10 9 100 9 1 > numbers
