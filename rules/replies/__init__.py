"""Reads what agents say: plans, assignments, reports and verdicts."""
