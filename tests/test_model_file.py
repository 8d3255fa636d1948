import json
import os
import pickle

import numpy as np
import pytest
import safetensors.numpy

import nextlesson as nl


@pytest.fixture
def saved(academy_model, tmp_path):
    academy_model.save(tmp_path / "academy.model")
    return tmp_path / "academy.model"


def test_only_the_owner_can_read_it(saved):
    assert saved.stat().st_mode & 0o077 == 0


def test_damage_anywhere_is_noticed(saved):
    whole = saved.read_bytes()
    flipped = [
        whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :] for at in (0, 20, 300, len(whole) // 2, len(whole) - 1)
    ]
    others = [pickle.dumps({"weights": 1}), safetensors.numpy.save({"a": np.zeros(1)})]
    for content in (b"", whole[:100], whole[:-1], *flipped, *others):
        saved.write_bytes(content)
        with pytest.raises(nl.ModelFileError, match="damaged"):
            nl.load(saved)


def test_a_later_format_is_named(saved):
    safetensors.numpy.save_file(safetensors.numpy.load_file(saved), saved, {"nextlesson": json.dumps({"format": 99})})
    with pytest.raises(nl.ModelFileError, match=r"format version 99.*Upgrade"):
        nl.load(saved)


def test_a_failed_write_leaves_the_old_file_whole(saved, groups, monkeypatch):
    def disk_full(_):
        raise OSError(28, "No space left on device")

    before = saved.read_bytes()
    monkeypatch.setattr(os, "fsync", disk_full)
    with pytest.raises(nl.InputError, match="No space left"):
        nl.train(groups, "popular").save(saved)
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]
