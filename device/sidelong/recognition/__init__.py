"""Image in, template out; compare; decide. No file, clock, thread or network."""

from sidelong.compiled import require_current_build

require_current_build()
