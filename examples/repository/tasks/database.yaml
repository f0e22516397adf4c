tasks:
  check-database:
    run: ./scripts/check-database.sh
    ship: [scripts/check-database.sh]
    triggers:
      - schedule: {at: "02:00"}
        enabled: {var: NIGHTLY}
