queues:
  production: {concurrency: 4, keep: 90d}
