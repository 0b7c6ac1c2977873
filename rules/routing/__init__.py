"""Who does what: the roster, the router, and the pick of a role for a task."""
