"""A trained model as one safetensors file: plain arrays, and a JSON header with the format's version."""

import hashlib
import io
import json
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from pathlib import Path

import numpy as np
import polars as pl
import safetensors
import safetensors.numpy

from nextlesson.data.arrays import Arrays, nested, offsets_of, unnested
from nextlesson.data.attributes import Attribute, AttributeSchema
from nextlesson.data.catalogue import Catalogue
from nextlesson.data.event_types import event_weights
from nextlesson.data.histories import Events, Histories
from nextlesson.data.item_usage import USAGE_SCHEMA
from nextlesson.data.quality import Quality
from nextlesson.errors import ModelFileError
from nextlesson.files import OWNER_ONLY, StrPath, write_atomically
from nextlesson.forking import require_polars_threads
from nextlesson.models.registry import MODELS, scorer_type, settings_of
from nextlesson.pipeline.artifact import ModelArtifact
from nextlesson.pipeline.catalogue_index import CatalogueIndex
from nextlesson.pipeline.content_similarity import TextEmbeddings
from nextlesson.pipeline.log_statistics import LogStatistics

FORMAT_VERSION = 2
_TABLES = ("catalogue", "prerequisites", "roster", "trained_counts", "item_usage")


def save(artifact: ModelArtifact, path: StrPath) -> None:
    require_polars_threads()
    scorer, index, histories = artifact.scorer, artifact.index, artifact.histories.compacted()
    embeddings = index.content.embeddings
    header = {
        "model": artifact.name,
        "settings": scorer.settings.model_dump(mode="json"),
        "attributes": [asdict(attribute) for attribute in scorer.schema.attributes],
        "weights": dict(artifact.weights),
        "reading": dict(artifact.reading),
        "text_model": embeddings and embeddings.model,
        "quality": asdict(artifact.quality),
        "usage": index.statistics.as_json(),
    }
    arrays = {
        "header": np.frombuffer(json.dumps(header).encode(), np.uint8),
        "catalogue": _as_parquet(index.catalogue.table),
        "prerequisites": _as_parquet(index.prerequisites),
        "roster": _as_parquet(artifact.learner_table),
        "item_usage": _as_parquet(index.statistics.usage),
        "popularity": index.popularity,
        **({"sentences": embeddings.vectors} if embeddings else {}),
        **({} if artifact.trained_counts is None else {"trained_counts": _as_parquet(artifact.trained_counts)}),
        "lengths": histories.lengths,
        **nested("events", vars(histories.events)),
        **nested("scorer", scorer.arrays),
    }
    arrays = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    metadata = {"nextlesson": json.dumps({"format": FORMAT_VERSION, "sha256": _digest(arrays, arrays.__getitem__)})}
    with write_atomically(path, OWNER_ONLY) as file:
        file.write(safetensors.numpy.save(arrays, metadata))


def load(path: StrPath) -> ModelArtifact:
    require_polars_threads()
    arrays = _verified_arrays(Path(path))
    header = json.loads(arrays["header"].tobytes())
    name = header["model"]
    if name not in MODELS:
        raise ModelFileError(f"{path} holds a {name!r} model, which this release lacks. Upgrade nextlesson.")
    schema = AttributeSchema(tuple(Attribute(**attribute) for attribute in header["attributes"]))
    offsets = offsets_of(arrays["lengths"])
    tables = {name: pl.read_parquet(arrays[name].tobytes()) for name in _TABLES if name in arrays}
    embeddings = TextEmbeddings(header["text_model"], arrays["sentences"]) if header["text_model"] else None
    statistics = LogStatistics.from_json(header["usage"], tables.get("item_usage", USAGE_SCHEMA.to_frame()))
    catalogue = Catalogue(tables["catalogue"])
    return ModelArtifact(
        name=name,
        scorer=scorer_type(name)(settings_of(name, header["settings"]), unnested("scorer", arrays), schema),
        index=CatalogueIndex.of(
            catalogue, arrays["popularity"], tables["prerequisites"], statistics, schema, embeddings
        ),
        histories=Histories(Events(**unnested("events", arrays)), offsets[:-1], offsets[1:]),
        learner_table=tables["roster"],
        weights=event_weights(header["weights"]),
        reading=header["reading"],
        quality=Quality(**header["quality"]),
        trained_counts=tables.get("trained_counts"),
    )


def _verified_arrays(path: Path) -> Arrays:
    if not path.is_file():
        raise ModelFileError(f"There is no model file at {path}. Make one with `nextlesson train`.")
    damaged = f"{path} is damaged, or is not a nextlesson model. Restore it from a copy, or train again."
    try:
        path.open("rb").close()  # safetensors reports a lack of permission as a missing file
        with safetensors.safe_open(path, framework="numpy") as file:
            metadata = json.loads((file.metadata() or {})["nextlesson"])
            if metadata["format"] not in range(1, FORMAT_VERSION + 1):  # a scorer tells them apart by its arrays
                raise ModelFileError(
                    f"{path} has format version {metadata['format']}, and this release reads up to {FORMAT_VERSION}. "
                    "Upgrade nextlesson, or train again."
                )
            arrays: Arrays = {}
            if metadata["sha256"] != _digest(file.keys(), lambda name: arrays.setdefault(name, file.get_tensor(name))):
                raise ModelFileError(damaged)
    except OSError as error:
        raise ModelFileError(f"Cannot read {path}: {error.strerror or error}.") from None
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError):
        raise ModelFileError(damaged) from None
    return arrays


def _digest(names: Iterable[str], array_of: Callable[[str], np.ndarray]) -> str:
    """One array is hashed while the next is being read."""
    digest = hashlib.sha256()
    with ThreadPoolExecutor(1) as hasher:
        for name in sorted(names):
            array = array_of(name)
            hasher.submit(digest.update, f"{name} {array.dtype} {array.shape}".encode())
            hasher.submit(digest.update, array.reshape(-1).data)
    return digest.hexdigest()


def _as_parquet(table: pl.DataFrame) -> np.ndarray:
    buffer = io.BytesIO()
    table.write_parquet(buffer, statistics=False)
    return np.frombuffer(buffer.getvalue(), np.uint8)
