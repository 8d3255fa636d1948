# POSTGRES_PASSWORD=... docker compose -f deploy/compose.yaml up
name: nextlesson

services:
  nextlesson:
    build:
      context: ..
      args: [TORCH_INDEX]
    environment:
      NEXTLESSON_DATABASE: postgresql://nextlesson@postgres/nextlesson
      PGPASSWORD: ${POSTGRES_PASSWORD:?choose a password}
      NEXTLESSON_ADMIN_KEY:
      NEXTLESSON_PUBLIC_URL:
    ports: ["127.0.0.1:8000:8000"]
    volumes: ["nextlesson:/data"]
    depends_on:
      postgres: { condition: service_healthy }
    stop_grace_period: 30s
    restart: unless-stopped

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: nextlesson
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose a password}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: ["CMD", "pg_isready", "--host", "127.0.0.1", "--username", "nextlesson"]
      interval: 2s
      retries: 30
    restart: unless-stopped

volumes:
  nextlesson:
  postgres:
