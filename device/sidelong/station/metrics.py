"""The station's figures for Prometheus. None names a person."""

import shutil
from collections.abc import Iterator

from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from sidelong.station.station import Station

COUNTERS = {
    "frames": "Frames that went through the pipeline",
    "dropped": "Frames passed over for a newer one",
    "bad_frames": "Frames that the camera spoilt",
    "faults": "Times that the camera was lost",
}


class _Figures(Collector):
    def __init__(self, station: Station) -> None:
        self._station = station

    def collect(self) -> Iterator[Metric]:
        counters = {
            key: CounterMetricFamily(f"sidelong_camera_{key}", text, labels=["camera"])
            for key, text in COUNTERS.items()
        }
        up = GaugeMetricFamily("sidelong_camera_up", "1 while fresh frames are coming", labels=["camera"])
        fps = GaugeMetricFamily("sidelong_camera_fps", "Frames read each second", labels=["camera"])
        steps = GaugeMetricFamily(
            "sidelong_step_seconds", "The last frame's time in each step", labels=["camera", "step"]
        )
        for name, lookout in self._station.lookouts.items():
            figures = lookout.figures()
            for key, counter in counters.items():
                counter.add_metric([name], figures[key])
            up.add_metric([name], lookout.sight is not None)
            fps.add_metric([name], figures["fps"])
            for step, ms in (figures["timings_ms"] or {}).items():
                steps.add_metric([name, step], ms / 1000)
        events = CounterMetricFamily("sidelong_events", "Attempts and other events", labels=["type", "outcome"])
        for labels, count in self._station.events.counts.copy().items():
            events.add_metric(labels, count)
        free = shutil.disk_usage(self._station.data).free
        yield from (*counters.values(), up, fps, steps, events)
        yield GaugeMetricFamily("sidelong_disk_free_bytes", "Room left in the data folder", free)


def exposition(station: Station) -> bytes:
    registry = CollectorRegistry()
    ProcessCollector(registry=registry)
    registry.register(_Figures(station))
    return generate_latest(registry)
