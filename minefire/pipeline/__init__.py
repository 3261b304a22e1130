"""Settings, and one function for each DVC stage and study."""
