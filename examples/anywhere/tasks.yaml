# One chain over three kinds of place: a Linux host, a container and Windows. Each step passes a result to the next.
#
#   oncue up examples/anywhere/tasks.yaml --listen 0.0.0.0:7420
#   oncue agent --queue containers --containers podman      # in a second terminal; or docker
#   oncue token create --queue windows                      # in a third
#
# On a Windows machine (docs/windows.md), with that token in ONCUE_TOKEN:
#
#   oncue agent --queue windows --server HOST:7420
#
# Then:
#
#   oncue run take-orders --wait-chain
#   oncue logs RUN                                          # that of `report`: 3 orders, worth 60
queues:
  containers: {}
  windows: {}

tasks:
  take-orders:
    run: echo "amounts=10 20 30" > "$ONCUE_RESULT"

  add-up:
    queue: containers
    image: docker.io/library/busybox:1.37
    run: |
      for amount in $AMOUNTS; do count=$((count + 1)) total=$((total + amount)); done
      echo "{\"count\": $count, \"total\": $total}" > "$ONCUE_RESULT"
    inputs: {AMOUNTS: take-orders.amounts}
    triggers:
      - after: take-orders

  report:
    queue: windows
    agents: {os: windows}
    run: echo %COUNT% orders, worth %TOTAL%
    inputs: {COUNT: add-up.count, TOTAL: add-up.total}
    triggers:
      - after: add-up
