"""Pegboard's colours. Widgets name only the roles, so any of Textual's themes works too."""

from textual.theme import Theme

WORKSHOP = Theme(
    name="pegboard",
    primary="#f2b36b",  # tools that retrieval found
    secondary="#6fc9c0",  # the user, and their draft
    accent="#b9a0f0",  # the search fallback
    success="#98cf8a",
    warning="#ebcb7a",
    error="#f0837d",
    foreground="#e4e1dc",
    background="#14161b",
    surface="#1b1e25",
    panel="#272b35",
    variables={"footer-background": "#14161b", "footer-key-foreground": "#f2b36b"},
)

DAYLIGHT = Theme(
    name="pegboard-light",
    primary="#b0601a",
    secondary="#14796f",
    accent="#6b49b8",
    success="#3c7d2c",
    warning="#8a6508",
    error="#bf352d",
    foreground="#1d1b18",
    background="#fbf9f5",
    surface="#f1ede5",
    panel="#e2ddd2",
    dark=False,
    variables={"footer-background": "#fbf9f5", "footer-key-foreground": "#b0601a"},
)
