"""Feature pyramids, which mix a backbone's levels."""
