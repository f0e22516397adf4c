"""Adds the client and the API to oncue-agent. A checkout keeps them beside this folder; an sdist already holds them."""

from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class AddClient(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if not Path(self.root, "oncue", "v1").exists():
            checkout = Path(self.root).parent
            for package in [*checkout.glob("client/oncue/*/"), checkout / "protos/oncue/v1"]:
                build_data["force_include"][str(package)] = f"oncue/{package.name}"
