"""Are two pictures of the same eye?  python examples/compare_two_images.py A B"""

import sys

import sidelong

first, second = sidelong.load_image(sys.argv[1]), sidelong.load_image(sys.argv[2])
result = sidelong.compare(first, second)
print(result.refusal or f"{'match' if result.match else 'no match'} at distance {result.distance:.3f}")
