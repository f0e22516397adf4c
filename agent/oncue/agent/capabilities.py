"""What this agent tells the server that it can do. The server gives it no job with a feature that is not listed.

The names are those of `oncue.server.definitions.capabilities`. One that depends on an option is added in `app.py`.
"""

ALWAYS: list[str] = [
    "bucket",
    "env_files",
    "ship",
    "apps",
    "dataset_queries",
    "may_start",
    "ok_exit_codes",
    "restart",
    "shell",
]


def for_containers(runtime: str | None, *, allow_host: bool) -> list[str]:
    if not runtime:
        return []
    return [
        "image",
        "kubernetes" if runtime == "kubernetes" else "image_options",
        "allow_host" if allow_host else "only_images",
    ]
