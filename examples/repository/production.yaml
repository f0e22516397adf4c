# What differs in production: oncue apply tasks.yaml --project production --vars production.yaml
QUEUE: production
QUEUE_FILE: queues/production.yaml
DB_HOST: db-production
DB_PASSWORD: {file: db-password} # in the agent's folder; on a real host, /run/secrets/db or the like
NIGHTLY: true
