# docker compose -f config/compose.yaml up --build --detach
# docker compose -f config/compose.yaml logs     shows the first token, and the viewer's address
name: agentshelf

services:
  agentshelf: &service
    build: ..
    ports:
      # This machine only. For others, put a proxy that does TLS in front.
      - "127.0.0.1:8000:8000"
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

  viewer:
    <<: *service
    command: [ui, --host, 0.0.0.0, --port, "8001"]
    # Never for other machines: whoever has its address owns the store.
    ports: ["127.0.0.1:8001:8001"]
    # The image's check is for the server.
    healthcheck: {disable: true}

volumes:
  data:
