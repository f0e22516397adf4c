queues:
  staging: {concurrency: 1, keep: 7d}
