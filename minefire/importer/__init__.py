"""Makes bundles of detectors that Ultralytics trained."""
