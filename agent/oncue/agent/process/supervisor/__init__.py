"""The supervisor: a small process that starts an agent's jobs and outlives the agent.

It holds their pipes, collects their exit codes, enforces timeouts and leases, and keeps what they print and how they
end until an agent has passed that on. It imports everything at its start, since an upgrade may replace its files.
"""
