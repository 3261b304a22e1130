"""One module for each stage of dvc.yaml. Each has `run(params)`, or `run(params, name)` under `foreach`."""
