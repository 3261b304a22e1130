"""Every measurement, each a command under `minefire bench`."""
