"""TOML and environment to frozen, typed settings."""
