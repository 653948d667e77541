"""Metrics, statistical tests, figures and the report. Needs neither torch nor Ray."""
