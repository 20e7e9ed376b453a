"""What every network shares: the device and its precision, int8, layers and losses."""
