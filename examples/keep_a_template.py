"""Keeps a template in a store of your own, and finds its owner.  python examples/keep_a_template.py OWNER PROBE..."""

import sys

import sidelong

reading = sidelong.read(sys.argv[1])
if reading.refusal:
    sys.exit(str(reading.refusal))
stored = sidelong.template_to_bytes(reading.template)  # biometric data: keep it private

probes = sys.argv[2:]
for path in probes:
    # Each comparison is one more chance for a stranger, so they share the false-match rate.
    if sidelong.compare(sidelong.template_from_bytes(stored), path, fmr=1e-6 / len(probes)):
        print(path)
