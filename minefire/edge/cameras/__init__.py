"""From a camera's stream to its alarms and faults."""
