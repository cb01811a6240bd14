"""Settings, from appsettings.json, .env and the environment."""

import json
import os
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Settings:
    port: int
    units: str
    api_key: str


def load(folder: Path) -> Settings:
    """Read the settings in `folder`. The environment beats .env, which beats the file."""
    values = json.loads((folder / "appsettings.json").read_text())
    dotenv = folder / ".env"
    lines = dotenv.read_text().splitlines() if dotenv.exists() else []
    variables = dict(line.split("=", 1) for line in lines if "=" in line) | dict(os.environ)
    api_key = variables.get("WEATHER_API_KEY", values["ApiKey"])
    return Settings(values["Port"], values["Units"], api_key)
