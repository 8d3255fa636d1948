"""Connecting to a Ray cluster, and turning its failures into nextlesson's errors."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

import ray
import ray.data
import ray.train

from nextlesson.errors import InputError, NextlessonError, TrainingError


@contextmanager
def connected(address: str) -> Iterator[int]:
    """Yields the number of nodes that have CPUs."""
    try:
        ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
    except (ConnectionError, ValueError, RuntimeError) as error:
        raise InputError(f"Cannot join the Ray cluster at {address}: {error}") from None
    for name in ("ray.data", "ray.train"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
    ray.data.DataContext.get_current().enable_progress_bars = False
    try:
        yield sum(bool(node["Alive"] and node["Resources"].get("CPU")) for node in ray.nodes())
    except NextlessonError as error:  # Ray wraps a task's error in a subclass, with its traceback as the message
        raise InputError(str(getattr(error, "cause", error))) from None
    except (ray.exceptions.RayError, ray.train.TrainingFailedError) as error:
        raise TrainingError(f"The job failed on the cluster: {str(error).strip().splitlines()[-1]}") from None
    finally:
        ray.shutdown()
