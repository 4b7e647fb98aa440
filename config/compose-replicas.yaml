# Two replicas on one PostgreSQL database. The password goes into a URL, so keep to letters and digits.
#
# export POSTGRES_PASSWORD=...
# docker compose -f config/compose-replicas.yaml up --build --detach
# docker compose -f config/compose-replicas.yaml logs agentshelf     shows the first token
name: agentshelf-replicas

services:
  agentshelf:
    build: ..
    deploy:
      replicas: 2
    ports:
      # One each, on this machine only. Put a load balancer that does TLS in front.
      - "127.0.0.1:8000-8001:8000"
    environment:
      AGENTSHELF_STORE: postgresql://agentshelf:${POSTGRES_PASSWORD:?choose a password}@database/agentshelf
    # To name agents and shared trees, write config.yaml beside this file and add:
    # volumes: [./config.yaml:/config/config.yaml:ro]
    depends_on:
      database:
        condition: service_healthy
    restart: unless-stopped
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]

  database:
    image: postgres:17
    environment:
      POSTGRES_USER: agentshelf
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose a password}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      # By address, as the server that sets the database up listens on its socket alone.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, agentshelf]
      interval: 2s
      retries: 30
    restart: unless-stopped

volumes:
  database:
