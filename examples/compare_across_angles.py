"""Enrols a simulated eye from the front, then compares it and a stranger's from 50 degrees."""

from sidelong.inference.bundle import load_bundle
from sidelong.recognition.pipeline import Pipeline
from sidelong.recognition.threshold import threshold_for
from sidelong.simulator.render import render
from sidelong.simulator.scene import Eye, Scene
from sidelong.simulator.tracing import View

pipeline = Pipeline(load_bundle())


def template(person, yaw_deg):
    image = render(Eye.draw(person), Scene(View(480, 360, x=240, y=180, px_per_mm=18, yaw_deg=yaw_deg))).image
    reading = pipeline.read(image)
    if reading.refusal:
        raise SystemExit(str(reading.refusal))
    return reading.template


enrolled = template(person=1, yaw_deg=0)
for label, person in (("owner", 1), ("stranger", 2)):
    distance = pipeline.matcher.compare(enrolled, template(person, yaw_deg=50)).distance
    print(f"{label}: {'match' if distance <= threshold_for(1e-6) else 'no match'} at distance {distance:.3f}")
