"""Simulated pictures for the tests."""

from dataclasses import replace
from functools import cache

import numpy as np

from sidelong.recognition.encoding.template import CODE_COLUMNS, CODE_ROWS, Code, Template
from sidelong.simulator.render import render
from sidelong.simulator.scene import IRIS_WIDTH_MM, Eye, calm_scene
from sidelong.simulator.tracing import Viewpoint


@cache
def picture(person, take=0, yaw=0.0, pitch=0.0, roll=0.0, size=(320, 280), at=None, iris_px=190, **scene):
    x, y = at or (size[0] / 2, size[1] / 2)
    view = Viewpoint(*size, x, y, iris_px / IRIS_WIDTH_MM, yaw, pitch, roll)
    return render(Eye.draw(person), replace(calm_scene(np.random.default_rng([person, take]), view), **scene))


def random_signs(seed, features=4):
    return np.random.default_rng(seed).choice([-1, 1], (CODE_ROWS, CODE_COLUMNS, features))


def template_of(*signs, encoder="test", yaw=0.0):
    return Template(encoder, tuple(Code.from_signs(s) for s in signs), yaw, 0.0)


def flipped(signs, share, seed):
    return signs * np.where(np.random.default_rng([seed, 1]).random(signs.shape) < share, -1, 1)
