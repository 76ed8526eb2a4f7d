"""What all parts share: array types, an AP's observation, the network, and packets."""
