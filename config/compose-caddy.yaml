# A server on the internet, with TLS and OAuth. The name must point at this machine, with ports 80 and 443 open.
#
# export SHELF_HOST=shelf.example.com
# docker compose -f config/compose-caddy.yaml up --build --detach
name: agentshelf-caddy

services:
  agentshelf:
    build: ..
    # It publishes no port, so that the only way in is through Caddy.
    environment:
      AGENTSHELF_PUBLIC_URL: https://${SHELF_HOST:?give a host name}
    volumes:
      - data:/data
      # To name agents and shared trees, write config.yaml beside this file and add:
      # - ./config.yaml:/config/config.yaml:ro
    restart: unless-stopped
    read_only: true
    # SQLite spills large sorts into temporary files.
    tmpfs: [/tmp]
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]

  caddy:
    image: caddy:2
    environment:
      SHELF_HOST: ${SHELF_HOST:?give a host name}
    ports: ["80:80", "443:443"]
    volumes:
      - ./Caddyfile:/etc/caddy/Caddyfile:ro
      - certificates:/data
    depends_on: [agentshelf]
    restart: unless-stopped
    cap_drop: [ALL]
    cap_add: [NET_BIND_SERVICE]
    security_opt: ["no-new-privileges:true"]

volumes:
  data:
  certificates:
