"""The configuration file as typed, validated values."""

from bridge.config.errors import ConfigError, SettingError
from bridge.config.loading import find_config, load_config
from bridge.config.settings import (
    Config,
    MailSettings,
    ProviderSettings,
    RetrySettings,
    RouteSettings,
    SourceSettings,
)
from bridge.config.values import parse_duration

__all__ = [
    "Config",
    "ConfigError",
    "MailSettings",
    "ProviderSettings",
    "RetrySettings",
    "RouteSettings",
    "SettingError",
    "SourceSettings",
    "find_config",
    "load_config",
    "parse_duration",
]
