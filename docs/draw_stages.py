"""Draws stages.png, of a simulated eye: python docs/draw_stages.py"""

from pathlib import Path

import cv2
import numpy as np
from matplotlib.figure import Figure

import sidelong
from sidelong.recognition.encoding.illumination import normalised_contrast
from sidelong.recognition.geometry.unwrap import trace
from sidelong.simulator.render import render
from sidelong.simulator.scene import Eye, Scene
from sidelong.simulator.tracing import Viewpoint
from sidelong.visualisation.overlay import disagreement_picture

image, frontal = (render(Eye.draw(1), Scene(Viewpoint(640, 480, 320, 240, 22, yaw), seed=yaw)).image for yaw in (45, 0))
reading = sidelong.read(image)
found, eye, result = reading.segmentation, reading.geometry, sidelong.compare(reading, frontal)

figure = Figure((11, 6.4), layout="constrained")
axes = figure.subplot_mosaic("abcd;eeff;gghh", height_ratios=(2, 1, 1))


def panel(key, title, picture, near_iris=False):
    axes[key].imshow(picture, cmap="gray", aspect="equal" if key in "abcd" else "auto")
    axes[key].set_title(title, fontsize=11, loc="left")
    axes[key].axis("off")
    if near_iris:
        axes[key].set(xlim=eye.iris.x + np.array([-170, 170]), ylim=eye.iris.y + np.array([170, -170]))
    return axes[key]


corners = np.array([[0, 0], [127, 0], [127, 127], [0, 127], [0, 0]], float)
crop = cv2.transform(corners[None], cv2.invertAffineTransform(found.to_maps))[0]
panel("a", "1. Locate", image).plot(*crop.T, color="gold")
panel("b", "2. Segment: what is in clear view", found.in_image(found.clear, image.shape), near_iris=True)
panel("c", f"3. Contours, and gaze: {reading.gaze.yaw_deg:.0f}°", sidelong.overlay(image, reading)[..., ::-1], True)
x, y, shown = trace(eye, reading.gaze)[..., ::2]
panel("d", "4. Trace through the cornea", image, True).scatter(
    x[shown > 0.5], y[shown > 0.5], 1.5, "gold", linewidths=0
)
panel(
    "e", "5. Unwrap", reading.strip.pixels.clip(*np.quantile(reading.strip.pixels[reading.strip.clear > 0.9], [0, 1]))
)
panel("f", "6. Take out the illumination, and mask", normalised_contrast(reading.strip).values)
panel("g", "7. Encode: one of eight bits in each cell", reading.template.codes[0].signs[..., 1])
differences = disagreement_picture(reading.template, result.readings[1].template)[..., ::-1]
panel("h", f"8. Match with a frontal view: dark agrees; distance {result.distance:.2f}", differences)
figure.savefig(Path(__file__).with_name("stages.png"), dpi=90)
