"""Regression effects of covariates, holidays and lags. They are taken out before smoothing, and put back after."""
