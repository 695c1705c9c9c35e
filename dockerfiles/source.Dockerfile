# For building torch from source: an environment's image, with ccache and make. The runner mounts a
# volume at /ccache, so that each commit compiles only what has changed since the last.
ARG PARENT
FROM ${PARENT}
RUN set -eu; \
    if ! { command -v ccache && command -v make; }; then \
        apt-get update; \
        DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends ccache make; \
        rm -rf /var/lib/apt/lists/*; \
    fi; \
    mkdir -m 777 /ccache
