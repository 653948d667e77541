"""Keeps a user's text from running as a formula when a spreadsheet opens a CSV file."""

from typing import Any

import pandas as pd


def as_text(value: Any) -> Any:
    if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")):
        return "'" + value
    return value


def for_spreadsheet(table: pd.DataFrame) -> pd.DataFrame:
    return table.map(as_text).rename(columns=as_text)
