# Put POSTGRES_PASSWORD in a file .env beside this one, then: docker compose up --detach --build
name: oncue

x-oncue: &oncue
  image: oncue:0.2.0
  pull_policy: never # server-a builds it; several builds of one tag at once can collide
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-server: &server
  <<: *oncue
  environment:
    ONCUE_DATABASE: postgresql://oncue@postgres/oncue
    PGPASSWORD: ${POSTGRES_PASSWORD:?choose a password for the database}
    ONCUE_KEY_FILE: /shared/key/oncue.key # made by whichever server starts first
    ONCUE_LOG_FORMAT: json
  networks: [default, database]
  depends_on:
    postgres: {condition: service_healthy}
  stop_grace_period: 20s
  healthcheck:
    # Not /readyz, which a standby fails.
    test:
      - CMD
      - python
      - -c
      - import ssl, urllib.request as u; u.urlopen("https://127.0.0.1:7421/healthz", context=ssl._create_unverified_context())
    interval: 5s
    start_period: 60s

x-agent: &agent
  <<: *oncue
  entrypoint: [tini, --, sh, -c, 'ONCUE_TOKEN=$$(cat /shared/agent/token) exec oncue "$$@"', sh]
  environment:
    ONCUE_SERVER: server-a:7420,server-b:7420
    ONCUE_LOG_FORMAT: json
  depends_on:
    setup: {condition: service_completed_successfully}
  stop_grace_period: 1h # an agent finishes its runs before it exits

services:
  postgres:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: oncue
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose a password for the database}
    networks: [database]
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, oncue]
      interval: 2s
      start_period: 60s

  server-a:
    <<: *server
    build: {context: ../.., dockerfile: deploy/Dockerfile}
    volumes: ["server-a:/var/lib/oncue", "key:/shared/key"]
    ports: ["127.0.0.1:7420:7420", "127.0.0.1:7421:7421"]

  server-b:
    <<: *server
    volumes: ["server-b:/var/lib/oncue", "key:/shared/key"]
    ports: ["127.0.0.1:7430:7420", "127.0.0.1:7431:7421"]

  setup:
    <<: *oncue
    restart: on-failure
    entrypoint: [sh, /setup.sh, /shared]
    environment:
      ONCUE_SERVER: server-a:7420,server-b:7420
    volumes:
      - ./setup.sh:/setup.sh:ro
      - server-a:/var/lib/oncue:ro
      - agent-token:/shared/agent
      - prometheus-token:/shared/prometheus
    depends_on:
      server-a: {condition: service_healthy}
      server-b: {condition: service_healthy}

  # An agent's state folder is its identity, so each has a volume of its own.
  agent-1:
    <<: *agent
    command: [agent, --name, agent-1]
    volumes: ["agent-1:/var/lib/oncue", "agent-token:/shared/agent:ro"]

  agent-2:
    <<: *agent
    command: [agent, --name, agent-2]
    volumes: ["agent-2:/var/lib/oncue", "agent-token:/shared/agent:ro"]

  prometheus:
    image: prom/prometheus:v2.53.0
    restart: unless-stopped
    group_add: ["10001"] # to read its token
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ../prometheus:/etc/prometheus:ro
      - prometheus-token:/shared/prometheus:ro
      - prometheus:/prometheus
    depends_on:
      setup: {condition: service_completed_successfully}

networks:
  database: {internal: true} # out of the jobs' reach

volumes:
  postgres:
  key:
  server-a:
  server-b:
  agent-1:
  agent-2:
  agent-token:
  prometheus-token:
  prometheus:
