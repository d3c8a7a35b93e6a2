# A stage of its own, so that the image that runs holds no copy of the source.
FROM python:3.11-slim AS build
COPY . /source
WORKDIR /source
RUN python -m venv /opt/idsieve && /opt/idsieve/bin/pip install --no-cache-dir -c constraints.txt '.[dlib]'

FROM python:3.11-slim
# The owner of your images, so that the `cli` service can read them and write reports beside them.
ARG USER_ID=1000
# A new volume takes the owner and the mode of the folder that it is mounted on.
RUN useradd --uid "$USER_ID" --create-home idsieve \
    && install --directory --owner idsieve --mode 700 /store /cache /files
COPY --from=build /opt/idsieve /opt/idsieve
ENV PATH=/opt/idsieve/bin:$PATH \
    IDSIEVE_STORE=/store \
    IDSIEVE_CACHE=/cache \
    NUMBA_CACHE_DIR=/cache/numba \
    HF_HOME=/cache/hub
USER idsieve
WORKDIR /files
ENTRYPOINT ["idsieve"]
CMD ["--help"]
