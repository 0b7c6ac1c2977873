"""The actors, and the start-up of the hub and node processes that host them."""
