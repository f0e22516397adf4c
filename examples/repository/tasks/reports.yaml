tasks:
  report:
    run: ./scripts/report.py
    ship: [scripts/report.py, sql/*.sql]
    params:
      REGION: {choices: [eu, us], default: eu}
      DAYS: {type: integer, default: 7, description: How far back}
    triggers:
      - after: check-database
