"""The `refined` receiver: `ep`, then a search among its failures. See docs/receivers.md."""
