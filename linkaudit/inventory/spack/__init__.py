"""Units for a Spack store, read from its files. Spack itself is never run."""
