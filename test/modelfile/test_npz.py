"""Files that are called .npz, but do not hold a table."""

import io
import zipfile

import numpy as np
import pytest
from pytest import approx

from bayes_filter import ModelError

MODEL = "{states: 2, transition: t.npz}"
T = np.array([[0.9, 0.1], [0.2, 0.8]])


def npy(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


@pytest.mark.parametrize(
    ("members", "cause"),
    [
        ({}, "no array"),
        ({"t.csv": "1,0\n0,1"}, "no array"),
        ({"t.npy": npy(T).replace(b"False", b"(((((")}, "cannot read"),
        ({"t.npy": npy(T + 1j)}, "complex"),
    ],
)
def test_another_sort_of_archive_is_refused(model_of, tmp_path, members, cause):
    with zipfile.ZipFile(tmp_path / "t.npz", "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    with pytest.raises(ModelError, match=cause):
        model_of(MODEL)


@pytest.mark.parametrize(("offset", "byte", "cause"), [(8, 1, "password"), (10, 9, "compression")])
def test_an_archive_that_cannot_be_opened_says_why(model_of, tmp_path, offset, byte, cause):
    np.savez(path := tmp_path / "t.npz", T)
    content = bytearray(path.read_bytes())
    content[content.index(b"PK\x01\x02") + offset] = byte  # in the central directory
    path.write_bytes(content)
    with pytest.raises(ModelError, match=cause):
        model_of(MODEL)


def test_numbers_that_are_complex_only_in_type_are_taken(model_of, tmp_path):
    np.savez(tmp_path / "t.npz", T + 1e-17j)
    assert model_of(MODEL).transition == approx(T)
