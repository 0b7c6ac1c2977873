"""The supervisor: it leases jobs to nodes within the limits, and answers each failure by its policy."""
