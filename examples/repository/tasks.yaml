# As it stands, this deploys to staging. docs/repository.md walks through it.
#
#   oncue apply tasks.yaml --prune
#   oncue apply tasks.yaml --prune --project production --vars production.yaml
project: staging
timezone: Europe/Berlin

include: [tasks/*.yaml, {var: QUEUE_FILE}]

vars:
  QUEUE: staging
  QUEUE_FILE: queues/staging.yaml
  DB_HOST: db-staging
  DB_PASSWORD: not-a-secret
  NIGHTLY: false

defaults:
  queue: {var: QUEUE}
  timeout: 10m
  env:
    DB_HOST: {var: DB_HOST}
    DB_PASSWORD: {var: DB_PASSWORD}
