"""Queues, agents, access and the server itself."""

from tests.bench.breadth.features import feature, linear


@feature
def list_queues(world, by):
    return by.clients("queues") | by.grpc("ListQueues") | by.cli("queues") | by.page("/queues")


@feature
def pause_a_queue(world, by):
    world.client.set_queue_state("paused", "open")  # no agent serves it
    ways = by.clients("set_queue_state", "paused", "paused") | by.form("/queues/paused/state", state="paused")
    return ways | by.grpc("SetQueueState", queue="paused", state="STATE_PAUSED") | by.cli("queue", "pause", "paused")


@linear
def list_scripts(world, by):
    ways = by.clients("scripts", "scripts") | by.grpc("ListScripts", queue="scripts")
    return ways | by.cli("scripts", "scripts") | by.page("/queues/scripts/add")


@feature
def list_agents(world, by):
    return by.clients("agents") | by.grpc("ListAgents") | by.cli("agents") | by.page("/agents")


@feature
def resume_an_agent(world, by):
    world.client.drain_agent("agent-1")
    ways = by.clients("resume_agent", "agent-1") | by.grpc("DrainAgent", agent="agent-1", resume=True)
    return ways | by.cli("agents", "--resume", "agent-1") | by.form("/agents/drain", agent="agent-1", resume="1")


@feature
def restart_an_agent(world, by):
    return by.clients("restart_agent", "agent-1") | by.cli("agents", "--restart", "agent-1")


@feature
def submit_to_each_agent(world, by):
    return by.clients("submit", "true", each_agent=True) | by.cli("submit", "--each-agent", "--wait", "--", "true")


@feature
def set_a_user(world, by):
    name = world.fresh("user")
    return by.clients("set_user", name) | by.grpc("SetUser", name=name) | by.cli("user", "set", name)


@feature
def delete_a_user(world, by):
    name = world.client.set_user(world.fresh("user")).name
    return by.clients("delete_user", name) | by.grpc("DeleteUser", name=name) | by.cli("user", "delete", name)


@feature
def create_a_token(world, by):
    ways = by.clients("create_token", user="user0") | by.grpc("CreateToken", user="user0")
    return ways | by.cli("token", "create", "--user", "user0")


@feature
def revoke_a_token(world, by):
    token = world.client.create_token(user="user0").token.id
    return by.clients("revoke_token", token) | by.grpc("RevokeToken", name=token) | by.cli("token", "revoke", token)


@feature
def set_a_secret(world, by):
    value = world.fresh("some secret text")
    ways = by.clients("set_secret", "secret0", value) | by.grpc("SetSecret", name="secret0", value=value)
    return ways | by.cli("secret", "set", "secret0", input=value)


@feature
def delete_a_secret(world, by):
    world.client.set_secret("secret1", "some secret text")
    ways = by.clients("delete_secret", "secret1") | by.grpc("DeleteSecret", name="secret1")
    return ways | by.cli("secret", "delete", "secret1")


@linear
def list_users(world, by):
    return by.clients("users") | by.grpc("ListUsers") | by.cli("user", "list")


@linear
def list_tokens(world, by):
    return by.clients("tokens") | by.grpc("ListTokens") | by.cli("token", "list")


@linear
def list_secrets(world, by):
    return by.clients("secrets") | by.grpc("ListSecrets") | by.cli("secret", "list")


@feature
def audit(world, by):
    return by.clients("audit") | by.grpc("ListAudit", page_size=100) | by.cli("audit") | by.page("/audit")


@feature
def who_am_i(world, by):
    return by.clients("whoami") | by.grpc("WhoAmI") | by.cli("user", "whoami")


@feature
def sign_in_link(world, by):
    return by.clients("sign_in_link") | by.grpc("CreateSignInLink") | by.cli("console")


@feature
def state_of_the_server(world, by):
    return by.clients("server") | by.grpc("GetServer") | by.http("/readyz")


@linear
def overview(world, by):
    return by.page("/")


@linear
def metrics(world, by):
    return by.http("/metrics")


@linear
def backup(world, by):
    return by.clients("backup") | by.grpc("Backup") | by.cli("backup", world.fresh("backup"))
