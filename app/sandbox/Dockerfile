# The sandbox with the data libraries. Once it is built, `--sandbox auto` uses it:
#     docker build -t openmanus-sandbox app/sandbox
ARG BASE=python:3.12-slim
FROM ${BASE}

RUN apt-get update \
    && apt-get install -y --no-install-recommends curl fonts-wqy-microhei git jq procps unzip \
    && rm -rf /var/lib/apt/lists/*

RUN python3 -m pip install --no-cache-dir \
    beautifulsoup4 matplotlib numpy openpyxl pandas pillow pypdf python-docx python-pptx \
    requests scikit-learn scipy seaborn
