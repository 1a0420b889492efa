"""Unit conversion with pint, taking units as people spell them."""

import math
import re
from typing import Any

import pint

REGISTRY: Any = pint.UnitRegistry()

# Where everyday use differs from pint, to which "c" is the speed of light and "gb" a gilbert.
EVERYDAY = {
    **dict.fromkeys(["c", "celsius", "celcius", "centigrade"], "degC"),
    **dict.fromkeys(["f", "fahrenheit", "farenheit"], "degF"),
    **dict.fromkeys(["kilo", "kilos"], "kg"),
    **dict.fromkeys(["kmh", "kmph"], "kph"),
    **dict.fromkeys(["fl oz", "fl ounces", "floz"], "fluid_ounce"),
    **dict.fromkeys(["mbps", "mbit/s"], "megabit/second"),
    **{f"{prefix}b": f"{prefix.upper().replace('K', 'k')}B" for prefix in "kmgt"},
    **{f"{prefix}ib": f"{prefix.upper()}iB" for prefix in "kmgt"},
    "k": "kelvin",
    "st": "stone",
    "'": "foot",
    '"': "inch",
    "kwh": "kWh",
    "kw": "kW",
    "ml": "ml",
    "km": "km",
    "kg": "kg",
    "sqft": "ft**2",
    "sqm": "m**2",
    "gbps": "gigabit/second",
}
SYSTEMS = {
    "metric": "km m cm mm kg g degC l ml kph km**2 hectare m**2",
    "imperial": "mile foot inch pound ounce degF gallon floz mph acre ft**2",
}


def convert(amount: float, from_unit: str, to_unit: str) -> str:
    from_unit = re.sub(r"^[-\d.,\s]+", "", from_unit).strip()  # the amount, said twice
    to_unit = to_unit.strip()
    quantity = REGISTRY.Quantity(amount, read_unit(from_unit))
    if system := next(
        (name for name in SYSTEMS if re.search(rf"(?i)\b{name}( ones?| units?| system)?$", to_unit)), None
    ):
        target = fitting_unit(quantity, system)
        to_unit = f"{target:~P}"
    else:
        target = read_unit(to_unit)
    # Beside a volume, an ounce is a fluid ounce.
    if target == REGISTRY.ounce and quantity.check("[volume]"):
        target = REGISTRY.fluid_ounce
    elif quantity.units == REGISTRY.ounce and target.is_compatible_with("liter"):
        quantity = REGISTRY.Quantity(amount, "fluid_ounce")
    try:
        return f"{amount:.15g} {from_unit} = {written(quantity.to(target).magnitude)} {to_unit}"
    except pint.PintError:
        raise ValueError(f"Cannot convert {from_unit} to {to_unit}: they measure different things.") from None


def read_unit(text: str) -> Any:
    words = re.sub(r"(?i)^(?:in|to|into) (?=\w)|°|\bdeg(?:rees?)?\s*(?=[cfk])|\.", "", text).strip()
    words = re.sub(r"(?i) (?:an|a) ", " per ", words)
    words = re.sub(r"(?<=[a-z])([23])$", r"^\1", words)
    lower = words.lower()
    spellings = [EVERYDAY.get(lower), lower.replace(" ", "_"), words, lower]
    if " " not in words and not (words.isupper() and len(words) > 1):
        spellings.insert(1, words)  # case matters in mW and MW
    for spelling in filter(None, spellings):
        # pint evaluates powers, so none but a single digit gets through.
        if len(spelling) < 60 and not re.search(r"\d\W*(?:\d|\^|\*\*)|\(", spelling):
            try:
                return REGISTRY.parse_units(spelling)
            except Exception:  # its parser raises errors of many kinds
                continue
    raise ValueError(f'"{text}" is not a unit that I know.')


def fitting_unit(quantity: Any, system: str) -> Any:
    """The system's largest unit of which there is at least one."""
    units = [REGISTRY.Unit(name) for name in SYSTEMS[system].split() if quantity.is_compatible_with(name)]
    if not units:
        raise ValueError(f"Say which {system} unit you want.")
    return next((unit for unit in units if abs(quantity.to(unit).magnitude) >= 1), units[-1])


def written(value: float) -> str:
    if 1 <= abs(value) < 1e15:
        return f"{value:.2f}".rstrip("0").rstrip(".")
    return "0" if math.isclose(value, 0, abs_tol=1e-12) else f"{value:.4g}"
