"""Counts the usable cores, and keeps libraries from starting threads of their own."""

import os

import cv2
import numpy as np
from threadpoolctl import threadpool_limits


def cores(jobs: int | None) -> int:
    return jobs or len(os.sched_getaffinity(0))


def keep_to_one_core() -> None:
    """Turns off OpenCV's and BLAS's thread pools, which only waste time on arrays this small."""
    cv2.setNumThreads(1)
    threadpool_limits(1)
    # Once glibc has seen a block this large freed, it keeps smaller ones for reuse. Otherwise each frame's memory goes
    # back to the kernel and is faulted in again, which costs a fifth of the frame rate.
    np.empty(24_000_000, np.uint8)
