"""What happened, kept on disk until every output has it."""
