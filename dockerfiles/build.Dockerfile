# One build of torch. The host has resolved and unpacked its wheels, so this needs no network.
ARG PARENT
FROM ${PARENT}
COPY packages /opt/torchbisect/base/site-packages

# A venv keeps the parent's own packages out of sight. A container cannot keep bytecode, so all of
# it is made here; some packages ship files that do not compile, which is no reason to stop.
RUN set -eu; root=/opt/torchbisect; \
    python3 -m venv --without-pip $root/venv; \
    for packages in $root/venv/lib/python3*/site-packages; do \
        for part in layer base; do \
            echo "import site; site.addsitedir('$root/$part/site-packages')"; \
        done > "$packages/torchbisect.pth"; \
    done; \
    python3 -m compileall -qq -j 0 --invalidation-mode unchecked-hash -x '/tests/' $root/base || true
ENV PATH=/opt/torchbisect/venv/bin:/opt/torchbisect/layer/site-packages/bin:/opt/torchbisect/base/site-packages/bin:${PATH}
