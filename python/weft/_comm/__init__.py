"""Starting and ending a job, its groups, and their collectives."""
