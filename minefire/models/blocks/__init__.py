"""Layers that backbones, necks and heads are built from."""
