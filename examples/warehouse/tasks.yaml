# A warehouse night. It finds its tables, loads them three at a time, checks their counts once a partner has called,
# and publishes them when a person agrees. On the month's last working day it also closes the books.
#
#   oncue up examples/warehouse/tasks.yaml
#
# Then, in this folder, play a night in which one table cannot be loaded:
#
#   touch sources/stock.lock             # the source system has locked it
#   oncue fire fx-rates                  # the partner's call; the password is rates-are-ready
#   oncue run discover --wait-chain      # what the schedule does at 01:00; it fails, and shows where
#   rm sources/stock.lock
#   oncue retry --chain 1                # loads only stock, and goes on
#   oncue chain 1                        # publish awaits approval
#   oncue approve RUN_ID
timezone: Europe/Berlin

calendars:
  office: {country: DE, region: BE}

tasks:
  discover:
    description: Starts the chain, and so gives each run in it the same due time.
    run: [python3, warehouse.py, discover]
    triggers:
      - schedule: {at: "01:00"}

  backup:
    run: [python3, warehouse.py, backup]
    triggers: [{after: discover}]

  load:
    description: Has a part for each table. Its result is the list of theirs.
    run: [python3, warehouse.py, load]
    each: {from: discover.tables, as: TABLE, at_once: 3}
    triggers: [{after: discover}]

  check:
    run: [python3, warehouse.py, check]
    inputs: {COUNTS: load}
    triggers:
      - all:
          - after: load
          - after: backup
          - event: {name: fx-rates, password: rates-are-ready}
        within: 6h

  publish:
    run: [python3, warehouse.py, publish]
    inputs: {TABLES: discover.tables, ROWS: check.rows}
    approval: true
    triggers: [{after: check}]

  close:
    run: [python3, warehouse.py, close]
    triggers:
      - after: publish
        only: {workdays: last, calendar: office}

  page:
    description: Stands in for waking someone.
    run: [python3, warehouse.py, page]
    triggers: [{after_failure: load}]
