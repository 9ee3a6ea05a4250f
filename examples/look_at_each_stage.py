"""What each stage made of one picture.  python examples/look_at_each_stage.py IMAGE OVERLAY.png"""

import sys

import cv2

import sidelong

image = sidelong.load_image(sys.argv[1])
reading = sidelong.read(image)
if reading.refusal:
    sys.exit(str(reading.refusal))
print("pupil", reading.geometry.pupil)
print("gaze", round(reading.gaze.yaw_deg), round(reading.gaze.pitch_deg))
print("strip", reading.strip.pixels.shape)
print("quality", reading.quality, sidelong.iso_quality(image, reading))
cv2.imwrite(sys.argv[2], sidelong.overlay(image, reading))
