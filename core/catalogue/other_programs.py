"""Where other assistants keep their MCP configs."""

from pathlib import Path

import platformdirs


def configs_of(program: str) -> list[Path]:
    """Those that exist: the user's, then the working folder's."""
    home, here = Path.home(), Path.cwd()
    settings = platformdirs.user_config_path(roaming=True)
    places = {
        "claude-desktop": [settings / "Claude/claude_desktop_config.json"],
        "claude-code": [home / ".claude.json", here / ".mcp.json"],
        "cursor": [home / ".cursor/mcp.json", here / ".cursor/mcp.json"],
        "vscode": [
            settings / "Code/User/settings.json",
            settings / "Code/User/mcp.json",
            here / ".vscode/mcp.json",
        ],
    }
    return [path for path in dict.fromkeys(places[program]) if path.is_file()]
