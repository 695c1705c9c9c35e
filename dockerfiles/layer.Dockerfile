# A repro's own dependencies, over a build's image.
ARG PARENT
FROM ${PARENT}
COPY packages /opt/torchbisect/layer/site-packages
RUN python -m compileall -qq -j 0 --invalidation-mode unchecked-hash -x '/tests/' /opt/torchbisect/layer || true
