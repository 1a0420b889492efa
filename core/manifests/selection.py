"""The JMESPath expressions with which a manifest looks into a result."""

import json
from typing import Any

from pegboard.core.manifests.limits import ManifestError
from pegboard.core.text import one_line, well_formed

MAX_EXPRESSION = 500


def checked(expression: str) -> str:
    if not (expression := expression.strip()):
        return ""
    if len(expression) > MAX_EXPRESSION:
        raise ManifestError(f"A JMESPath expression has over {MAX_EXPRESSION} characters.")
    import jmespath

    try:
        jmespath.compile(expression)
    except (ValueError, RecursionError) as error:
        hint = "Numbers go between backticks, and texts between single quotes: length(rows) > `1`."
        raise ManifestError(f'"{one_line(expression, 80)}" is not valid JMESPath.', hint) from error
    return expression


def select(expression: str, data: Any) -> Any:
    """None where the data has another shape than the expression expects."""
    import jmespath

    try:
        return jmespath.search(expression, data) if expression else None
    except (ValueError, TypeError, ArithmeticError, RecursionError):
        return None


def holds(condition: str, data: Any) -> bool:
    """In JMESPath, zero is true."""
    value = select(condition, data)
    return not (value is None or value is False or value in ("", [], {}))


def selected_text(expression: str, data: Any) -> str:
    if (value := select(expression, data)) is None:
        return ""
    return well_formed(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))
