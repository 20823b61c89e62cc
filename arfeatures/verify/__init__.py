"""Whether a registered target is really there, and is that very print."""
