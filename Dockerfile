# The server, and a cluster's worker. From the checkout's root:
#     docker build -t openmanus .
ARG BASE=python:3.12-slim
FROM ${BASE}

RUN apt-get update \
    && apt-get install -y --no-install-recommends chromium curl fonts-wqy-microhei git procps tini \
    && rm -rf /var/lib/apt/lists/*

COPY pyproject.toml constraints.txt README.md LICENSE /usr/src/openmanus/
COPY prompts /usr/src/openmanus/prompts
COPY app /usr/src/openmanus/app
RUN cd /usr/src/openmanus \
    && python3 -m pip install --no-cache-dir --constraint constraints.txt ".[cluster,data]"

RUN useradd --create-home --uid 1000 openmanus && install -d -o openmanus /data
USER openmanus
# Journals go to /data/home, and workspaces to /data/workspace.
ENV OPENMANUS_HOME=/data/home
WORKDIR /data
VOLUME /data

EXPOSE 8000
# tini collects what the model's code leaves behind.
ENTRYPOINT ["tini", "--", "openmanus"]
CMD ["serve", "--host", "0.0.0.0"]
