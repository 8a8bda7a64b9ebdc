"""A transform is a plain function: inputs come in order and params by keyword."""

from statistics import linear_regression

import pandas as pd


def predict(revenue: pd.DataFrame, horizon: int) -> pd.DataFrame:
    """Extend each category's trend by `horizon` months."""
    rows = []
    for category, history in revenue.groupby("category"):
        months = [pd.Period(month, "M") for month in history["month"]]
        totals = [float(total) for total in history["total"]]
        slope, intercept = 0.0, totals[0]  # One month shows no trend.
        if len(months) > 1:
            slope, intercept = linear_regression([month.ordinal for month in months], totals)
        for month in pd.period_range(max(months) + 1, periods=horizon):
            rows.append((str(month), category, round(max(intercept + slope * month.ordinal, 0.0), 2)))
    return pd.DataFrame(rows, columns=["month", "category", "expected"])
