"""Forecasts for the cities that we cover."""

CELSIUS = {"oslo": 4.0, "lisbon": 17.5, "nairobi": 24.0}


def convert(celsius: float, units: str) -> float:
    """Convert from Celsius. Any unit but "fahrenheit" leaves the value as it is."""
    if units == "fahrenheit":
        scaled = celsius * 9 / 5
        result = scaled + 32
        return result
    else:
        return celsius


def forecast(city: str, units: str) -> dict[str, object]:
    """Today's forecast. Raises KeyError for a city that we do not cover."""
    return {"city": city, "temperature": convert(CELSIUS[city.lower()], units), "units": units}
