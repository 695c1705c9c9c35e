# What torch.compile needs beside torch: Python with its headers, g++ and the openssl command.
# PARENT is NVIDIA's `base` image for a CUDA variant, since the wheels bring their own libraries,
# and a slim Debian for the CPU. This is the only image whose build needs a network.
ARG PARENT
FROM ${PARENT}
ARG PYTHON

# The distribution's Python serves if it is the one wanted. Otherwise uv fetches it.
RUN set -eu; export DEBIAN_FRONTEND=noninteractive; \
    apt-get update; \
    apt-get install -y --no-install-recommends ca-certificates g++ openssl python3 python3-dev; \
    if ! command -v "python${PYTHON}"; then \
        apt-get install -y --no-install-recommends python3-pip; \
        python3 -m pip install --no-cache-dir --target /tmp/uv uv; \
        /tmp/uv/bin/uv python install --no-cache --no-bin --install-dir /opt/python "${PYTHON}"; \
        ln -s "$(ls /opt/python/*/bin/python${PYTHON} | tail -n 1)" /usr/local/bin/python3; \
    fi; \
    rm -rf /var/lib/apt/lists/* /tmp/uv; \
    python3 --version | grep -F "Python ${PYTHON}."
