"""MLflow tracking, the promotion gate and aliases."""
