"""Messages and linear algebra that receivers, fusion rules and the simulation share."""
