"""Arithmetic, written in symbols or in words."""

import ast
import math
import operator
import re
from collections.abc import Callable
from typing import Any

import simpleeval

MAX_LENGTH = 500
MAX_DIGITS = 1000
TOO_LARGE = f"That number is too large: the limit is {MAX_DIGITS} digits."
NUMBER = r"(?:\d+\.?\d*|\.\d+)"

# Applied in order, to lower-case text.
REWRITES = [
    (r"^(?:what(?:'s| is)|how much is|calculate|compute|work out)\b|\bthe\b|[$€£]|[?=.\s]+$", ""),
    (r"(?<![\d.,])\d{1,3}(?:,\d{3})+(?![\d,])", lambda found: found[0].replace(",", "")),
    (r"(?<![\w.])0+(?=\d)", ""),
    (r"\bplus\b", "+"),
    (r"\bminus\b|[−–]", "-"),
    (r"\btimes\b|\bmultiplied by\b|[×·]|(?<=[\d\s)])x(?=[\d\s(])", "*"),
    (r"\bdivided by\b|\bover\b|÷", "/"),
    (r"\b(?:raised )?to +power(?: of)?\b|\^", "**"),
    (r"\bsquared\b|²", "**2"),
    (r"\bcubed\b|³", "**3"),
    (r"π", "pi"),
    (r"\bsquare root\b|√", "sqrt"),
    (r"\bcube root\b", "cbrt"),
    (rf"\b(sqrt|cbrt|factorial)\s*(?:of\s*)?({NUMBER})", r"\1(\2)"),
    (r"\b(sqrt|cbrt|factorial) +of\b", r"\1"),
    (r"(\d+)!", r"factorial(\1)"),
    (rf"({NUMBER})\s*(?:°|degrees?\b)", r"radians(\1)"),
    (r"\s*per ?cent\b", "%"),
    (rf"({NUMBER})\s*%\s*off(?: of)?\b", r"(1-\1/100)*"),
    (rf"^\s*({NUMBER})\s*([-+])\s*({NUMBER})\s*%\s*$", r"\1*(100\2\3)/100"),  # 80 + 10% is 88
    (rf"({NUMBER})\s*%(?!\s*[\d(])", r"(\1/100)"),
    (r"\bof\b", "*"),
    (r"\bmod(?:ulo)?\b", "%"),
    (r"(\b\d+|\))\s*(?=\(|pi\b|sqrt\b)", r"\1*"),
]


def power(base: float, exponent: float) -> Any:
    if base and exponent * math.log10(abs(base)) > MAX_DIGITS:
        raise OverflowError
    return base**exponent


def factorial(number: int) -> int:
    if number > MAX_DIGITS:
        raise OverflowError
    return math.factorial(number)


def rounded(number: float, places: int = 0) -> float:
    return round(number, max(places, -MAX_DIGITS))


OPERATORS = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: power,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
FROM_MATH = "sqrt cbrt exp log log2 log10 sin cos tan asin acos atan radians floor ceil gcd lcm"
FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: getattr(math, name) for name in FROM_MATH.split()},
    "ln": math.log,
    "abs": abs,
    "min": min,
    "max": max,
    "round": rounded,
    "pow": power,
    "factorial": factorial,
}


def calculate(expression: str) -> str:
    if len(expression) > MAX_LENGTH:
        raise ValueError(f"The expression is longer than {MAX_LENGTH} characters.")
    asked = " ".join(expression.split()).rstrip("?= ")
    formula = asked.lower()
    for pattern, replacement in REWRITES:
        formula = re.sub(pattern, replacement, formula)  # type: ignore[call-overload]
    return f"{asked} = {written(evaluate(formula.strip(), asked))}"


def evaluate(formula: str, asked: str) -> float:
    unreadable = f'"{asked}" is not math that I can read. Use numbers and + - * / ^ ( ).'
    if not re.fullmatch(r"[a-z\d\s.,+*/%()-]+", formula):
        raise ValueError(unreadable)
    evaluator = simpleeval.SimpleEval(OPERATORS, FUNCTIONS, {"pi": math.pi, "e": math.e}, allowed_attrs={})
    try:
        value = evaluator.eval(formula)
    except ZeroDivisionError:
        raise ValueError("Division by zero has no answer.") from None
    except OverflowError:
        raise ValueError(TOO_LARGE) from None
    except ValueError:
        value = math.nan
    except (SyntaxError, TypeError, KeyError, RecursionError, simpleeval.InvalidExpression):
        raise ValueError(unreadable) from None
    if not isinstance(value, int | float | complex):
        raise ValueError(unreadable)
    if isinstance(value, complex) or value != value:
        raise ValueError(f"{asked} has no real answer.")
    if abs(value) >= 10**MAX_DIGITS:
        raise ValueError(TOO_LARGE)
    return value


def written(value: float) -> str:
    if isinstance(value, int):
        return str(value)
    whole_digits = len(str(int(abs(value))))
    return f"{value + 0.0:.{min(15, max(10, whole_digits + 4))}g}"
