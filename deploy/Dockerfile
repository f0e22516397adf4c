# From the repository's root: docker build -f deploy/Dockerfile -t oncue:0.2.0 .
FROM python:3.11-slim-bookworm AS build
COPY . /src
RUN python -m venv /opt/oncue \
    && /opt/oncue/bin/pip install --no-cache-dir -c /src/requirements.lock "/src[kubernetes,microsoft,mysql,oidc,s3,sftp]"

FROM python:3.11-slim-bookworm
# tini collects the orphans of jobs. A new volume takes its owner from the folder that it is mounted on.
# hadolint ignore=DL3008
RUN apt-get update && apt-get install -y --no-install-recommends tini && rm -rf /var/lib/apt/lists/* \
    && groupadd --gid 10001 oncue && useradd --uid 10001 --gid 10001 --home-dir /srv/oncue oncue \
    && install -d -o oncue -g oncue -m 750 /var/lib/oncue /srv/oncue /shared/key /shared/agent /shared/prometheus
COPY --from=build /opt/oncue /opt/oncue
ENV PATH=/opt/oncue/bin:$PATH ONCUE_DATA_DIR=/var/lib/oncue
USER 10001:10001
WORKDIR /srv/oncue
VOLUME /var/lib/oncue
EXPOSE 7420 7421
ENTRYPOINT ["tini", "--", "oncue"]
CMD ["server", "--listen", "0.0.0.0:7420", "--http", "0.0.0.0:7421"]
