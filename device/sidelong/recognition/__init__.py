"""Image in, template out; compare; decide. No file, clock, thread or network."""
