"""A node's actors, and the start-up of the process that hosts them."""
