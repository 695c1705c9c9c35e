# The service and its workers. Build it from the root of the checkout.
# PARENT is a Debian or Ubuntu whose python3 is 3.11 or later.
ARG PARENT=debian:bookworm-slim
FROM ${PARENT}

RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
        ca-certificates git python3 python3-venv \
    && rm -rf /var/lib/apt/lists/*
ENV PATH=/opt/service/bin:$PATH \
    SSL_CERT_FILE=/etc/ssl/certs/ca-certificates.crt \
    REQUESTS_CA_BUNDLE=/etc/ssl/certs/ca-certificates.crt \
    TORCHBISECT_HOME=/data \
    TORCHBISECT_CACHE=/cache \
    TORCHBISECT_RUNNER=docker

ARG PIP_INDEX_URL
COPY . /tmp/source
RUN python3 -m venv /opt/service \
    && pip install --no-cache-dir -c /tmp/source/constraints.txt /tmp/source \
    && rm -rf /tmp/source

WORKDIR /data
EXPOSE 8000
ENTRYPOINT ["torchbisect"]
CMD ["serve", "--host", "0.0.0.0"]
