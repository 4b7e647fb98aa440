# docker compose -f config/compose.yaml up --build --detach
# docker compose -f config/compose.yaml logs     shows the first token
name: agentshelf

services:
  agentshelf:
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

volumes:
  data:
