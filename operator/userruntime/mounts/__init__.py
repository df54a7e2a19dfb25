"""Which host directories a user gets: path rules, profile validation and the planner. Pure."""
