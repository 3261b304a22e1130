"""Sets flames and smoke into fire-free footage, to see which of them would raise an alarm."""
