"""What the user is told of values that a small model wrote and the request does not hold."""

import json
from collections.abc import Sequence

from pegboard.core.tools import Arguments


def remarks_on(unfounded: Sequence[str], left_out: Arguments | None = None) -> list[str]:
    remarks = [f"Not found in the request: {', '.join(unfounded)}"] if unfounded else []
    if left_out:
        values = ", ".join(
            f"{name} {json.dumps(value, ensure_ascii=False)}" for name, value in left_out.items()
        )
        remarks.append(f"Left out, as it was not found in the request: {values}")
    return remarks
