"""The detectors, and their backbones, necks, heads, blocks and losses."""
