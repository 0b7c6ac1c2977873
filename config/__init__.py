"""The settings files, and the limits on the size of input."""

from .checks import CheckSettings
from .loading import PROMPTS_FOLDER, SETTINGS_FILE, load_settings, parse_settings, personal_file
from .sandbox import SandboxSettings
from .settings import (
    BUILT_IN_BACKENDS,
    DEFAULT_AREAS,
    AgentSettings,
    Area,
    AreaSettings,
    BackendSettings,
    Limits,
    Settings,
)
from .sizes import (
    INVITE_DAYS,
    MAX_ATTACHED_BYTES,
    MAX_ATTACHMENTS,
    MAX_HISTORY_BYTES,
    MAX_MESSAGE_BYTES,
    MAX_PLAN_BYTES,
    MAX_REPLY_BYTES,
    MAX_REQUEST_BYTES,
    MAX_SETTINGS_BYTES,
    MAX_TURN_LOG_BYTES,
    MAX_WORK_BYTES,
    read_text,
    within,
)
from .tables import Table, suggestion

__all__ = [
    "BUILT_IN_BACKENDS",
    "DEFAULT_AREAS",
    "INVITE_DAYS",
    "MAX_ATTACHED_BYTES",
    "MAX_ATTACHMENTS",
    "MAX_HISTORY_BYTES",
    "MAX_MESSAGE_BYTES",
    "MAX_PLAN_BYTES",
    "MAX_REPLY_BYTES",
    "MAX_REQUEST_BYTES",
    "MAX_SETTINGS_BYTES",
    "MAX_TURN_LOG_BYTES",
    "MAX_WORK_BYTES",
    "PROMPTS_FOLDER",
    "SETTINGS_FILE",
    "AgentSettings",
    "Area",
    "AreaSettings",
    "BackendSettings",
    "CheckSettings",
    "Limits",
    "SandboxSettings",
    "Settings",
    "Table",
    "load_settings",
    "parse_settings",
    "personal_file",
    "read_text",
    "suggestion",
    "within",
]
