# One image for hubs, nodes and exporters. From the repository's root:
#   docker build -f deploy/Dockerfile -t callboard:0.2.0 .
ARG PYTHON_IMAGE=python:3.13-slim-trixie
ARG NODE_IMAGE=node:22-trixie-slim

FROM ${NODE_IMAGE} AS agents
# The agent programs, as npm packages. Give "" for none.
ARG AGENTS="@anthropic-ai/claude-code @openai/codex"
RUN if [ -n "$AGENTS" ]; then npm install --global --no-audit --no-fund $AGENTS; fi

FROM ${PYTHON_IMAGE} AS callboard
ARG EXTRAS=metrics,traces
COPY . /source
RUN python -m venv /opt/callboard && /opt/callboard/bin/pip install --no-cache-dir "/source[$EXTRAS]"

FROM ${PYTHON_IMAGE}
# Debian packages. Add what your project's set-up and check need; gh is for `--pr`.
ARG PACKAGES="git gh make"
RUN apt-get update && apt-get install --yes --no-install-recommends tini $PACKAGES && rm -rf /var/lib/apt/lists/*
# Node.js, npm and the agent programs.
COPY --from=agents /usr/local /usr/local
# Only the command goes on PATH, so that a project's own Python environment never sees Callboard's.
COPY --from=callboard /opt/callboard /opt/callboard
# A new volume takes the mode of its mount point, and Compose runs the image under the host user's id.
RUN ln -s /opt/callboard/bin/callboard /usr/local/bin/callboard \
    && useradd --uid 10001 --home-dir /state --no-create-home callboard \
    && install -d -m 1777 /state /invites/node /invites/observer
ENV HOME=/state CALLBOARD_HOME=/state/callboard
USER 10001:10001
WORKDIR /state
# Agents leave orphans, which process 1 must reap.
ENTRYPOINT ["tini", "--"]
CMD ["callboard", "--help"]
