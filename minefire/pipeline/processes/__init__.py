"""Child processes: the servers, the flow and DVC."""
