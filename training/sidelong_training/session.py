"""One run, from its settings to its checkpoint."""

import os
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path

import cv2
import torch

from sidelong.cli.common import warn
from sidelong.cores import cores
from sidelong.inference.bundle import SHIPPED
from sidelong.inference.graphs import digest, read_index
from sidelong.store.datasets.manifest import NAME, Row, write_manifest
from sidelong.store.files import private_folder
from sidelong_training import distributed
from sidelong_training.checkpoint import RunSettings
from sidelong_training.curves import Reporter
from sidelong_training.datasets import captured_data, simulated_data
from sidelong_training.loop import Task, train
from sidelong_training.networks import NETWORKS, take_weights
from sidelong_training.precision import resolve_precision
from sidelong_training.settings import Settings


def held_out_manifest(out: Path, network: str) -> Path:
    return out / f"{network}-held-out" / NAME


def _set_up(seed: int, threads: int) -> None:
    torch.manual_seed(seed)
    torch.set_num_threads(threads)
    torch.set_flush_denormal(True)
    cv2.setNumThreads(1)
    if torch.cuda.is_available():
        os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")  # cuBLAS repeats itself only with this
        torch.use_deterministic_algorithms(True, warn_only=True)


def _list_held_out(path: Path, rows: tuple[Row, ...]) -> None:
    path.unlink(missing_ok=True)  # an earlier run's list may name people in this run's training set
    if rows:
        write_manifest(path.parent, (replace(r, path=r.path.resolve(), mask=r.mask and r.mask.resolve()) for r in rows))


def run_training(settings: Settings, jobs: int | None) -> None:
    """Trains or resumes, and prints the checkpoint's path. `jobs` is the number of this machine's cores to use."""
    name, threads = settings.network, max(cores(jobs) // distributed.local_size(), 1)
    _set_up(settings.seed, threads)
    with distributed.process_group():
        distributed.share_of(settings.batch)
        precision, leads = resolve_precision(settings.precision, distributed.device()), distributed.rank() == 0
        network, module = NETWORKS[name][0](), import_module(f"sidelong_training.{name}")
        example, base = module.example, read_index(settings.models or SHIPPED)
        start = base.graphs("fp32")[name]
        if settings.data or settings.degraded:
            take_weights(network, start)
        if settings.data:
            data = captured_data(settings, settings.data, start, threads)
        else:
            data = distributed.one_rank_at_a_time(partial(simulated_data, settings, jobs))
        if settings.degraded:
            earlier = "{data}, for {steps} x {batch}".format(**getattr(base.networks, name).run)
            data = replace(data, words=f"{earlier}; then {data.words}, degraded", source=digest(start)[:16])
            example = partial(example, degrade=True)
        if leads:
            warn(f"Training on {distributed.size()} x {distributed.device().type} in {precision}, from {data.words}")
            if settings.held_out and not data.held_out:
                warn("There are too few people to hold any out, so nothing will show overfitting")

        held_out = partial(example, data=data.held_out) if data.held_out else None
        task = Task(network, module.loss, partial(example, data=data.training), held_out)
        run = RunSettings(data.words, settings.steps, settings.batch, settings.rate, settings.seed, data.source)
        checkpoint = private_folder(settings.out) / f"{name}.pt"
        train(task, run, checkpoint, Reporter(settings.out, name, run.steps), precision, settings.save_every)
        if leads:
            _list_held_out(held_out_manifest(settings.out, name), data.held_out_rows)
            print(checkpoint)
