# Patches twenty hosts, four at a time, and stops at the first failure. Here each host is an agent on this machine.
#
#   oncue up examples/fleet/tasks.yaml
#   examples/fleet/start_hosts.sh               # in a second terminal; Ctrl-C stops them
#
#   touch examples/fleet/out/web-07.broken      # in a third
#   oncue run patch --wait                      # fails on web-07, and leaves the later hosts alone
#   rm examples/fleet/out/web-07.broken
#   oncue retry RUN --wait-chain                # patches only the hosts that are left
#
#   oncue submit --queue web --agents role=web --each-agent --wait -- uptime
queues:
  web: {}

tasks:
  patch:
    run: ./patch.sh "$HOST"
    queue: web
    agents: {role: web}
    each: {of: agents, as: HOST, at_once: 4, stop_after_failures: 1}
