# The service, which runs repros in sibling containers. See docs/tasks/fleet.md.
x-torchbisect: &torchbisect
  image: ${TORCHBISECT_SERVICE_IMAGE:-torchbisect/service}
  init: true
  restart: unless-stopped
  volumes:
    - data:/data
    - cache:/cache
    - ${TORCHBISECT_DOCKER_SOCKET:-/var/run/docker.sock}:/var/run/docker.sock
  environment: # each is passed on if you have set it
    - PIP_INDEX_URL
    - GITHUB_TOKEN
    - TORCHBISECT_ALLOWED_HOSTS
    - TORCHBISECT_BASE_IMAGE
    - TORCHBISECT_CACHE_BUDGET
    - TORCHBISECT_DATABASE_URL
    - TORCHBISECT_IMAGE_PREFIX
    - TORCHBISECT_LOG_DAYS
    - TORCHBISECT_PRIVATE
    - TORCHBISECT_PROJECTS
    - TORCHBISECT_PUBLIC_URL
    - TORCHBISECT_REPOSITORIES
    - TORCHBISECT_TOKEN
    - TORCHBISECT_UPSTREAM
    - TORCHBISECT_WATCH
    - TORCHBISECT_WATCH_DEVICES
    - TORCHBISECT_WEBHOOK_URL

services:
  service:
    <<: *torchbisect
    build:
      context: .
      dockerfile: dockerfiles/service.Dockerfile
      args:
        - PARENT=${TORCHBISECT_SERVICE_PARENT:-debian:bookworm-slim}
        - PIP_INDEX_URL
    ports:
      - ${TORCHBISECT_LISTEN:-127.0.0.1:8000}:8000
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/healthz')"]
      interval: 10s
      timeout: 5s
      start_period: 30s

  postgres:
    profiles: [fleet]
    image: ${TORCHBISECT_POSTGRES_IMAGE:-postgres:17}
    restart: unless-stopped
    environment:
      - POSTGRES_USER=torchbisect
      - POSTGRES_PASSWORD
    volumes:
      - postgres:/var/lib/postgresql/data

  worker:
    <<: *torchbisect
    profiles: [fleet]
    command: [worker, --queue, cpu]
    depends_on: [service]

  gpu-worker:
    <<: *torchbisect
    profiles: [gpu]
    command: [worker, --queue, cuda]
    depends_on: [service]
    deploy:
      resources:
        reservations:
          devices: # only nvidia-smi: the repros' containers ask for their own GPU
            - { driver: nvidia, count: all, capabilities: [gpu, utility] }

volumes:
  data:
  cache:
  postgres:
