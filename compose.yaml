# A cluster on one Docker host: see docs/server.md. In config/config.toml, set a model and
#     [cluster]
#     address = "temporal:7233"
x-openmanus: &openmanus
  build: .
  restart: unless-stopped
  depends_on: [temporal]
  environment:
    OPENMANUS_CONFIG: /run/config/config.toml
  volumes:
    - data:/data
    - type: bind
      source: ./config/config.toml
      target: /run/config/config.toml
      read_only: true
      bind:
        create_host_path: false

services:
  # The development server, in memory: after its restart the queue is handed to it again.
  temporal:
    image: temporalio/temporal
    command: server start-dev --headless --ip 0.0.0.0
    restart: unless-stopped
    environment:
      TEMPORAL_VERSION_CHECK_DISABLED: "1"

  server:
    <<: *openmanus
    ports: ["127.0.0.1:8000:8000"]

  worker:
    <<: *openmanus
    command: worker
    deploy:
      replicas: 3

volumes:
  data:
