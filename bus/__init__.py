"""Typed messages, and what carries and stores them."""
