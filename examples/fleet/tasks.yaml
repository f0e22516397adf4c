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
#
# A long job notices nothing when a new build is rolled over the hosts.
#
#   oncue run backup --wait                     # takes ten minutes; meanwhile, in a fourth terminal:
#   pip install .                               # in a clone of the new build
#   oncue agents --restart $(seq -f web-%02g 20)
#   touch examples/fleet/out/hurry              # lets the backup end early
queues:
  web: {}

tasks:
  patch:
    run: ./patch.sh "$HOST"
    queue: web
    agents: {role: web}
    each: {of: agents, as: HOST, at_once: 4, stop_after_failures: 1}
  backup:
    run: ./backup.sh
    queue: web
    agents: {role: web}
    each: {of: agents}
