# NVIDIA's wheels, which are most of a CUDA build. Builds that pin the same ones share this image.
# torch finds them by a relative path, so they lie where the build will.
ARG PARENT
FROM ${PARENT}
COPY packages /opt/torchbisect/base/site-packages
