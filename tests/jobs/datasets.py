"""Small datasets, and ways to compare and to damage them that use plain h5py alone."""

import h5py
import numpy as np

import butfor

ARMS = ("effort=Uniform(8,14)", "crate.velocity=(0,1,0)@0.1:0.2")
RECIPE = {"groups": 10, "shard_size": 4, "do": ARMS, "set": {"duration": 0.3}}
QUIET = {"workers": 1, "progress": False}


def generate(folder, scene="push", **changes):
    return butfor.generate(scene, folder, **RECIPE | QUIET | changes)


def arrays(folder):
    """Every array but the description, joined over the shards."""
    found = {}
    for path in sorted(folder.glob("shard-*.h5")):
        with h5py.File(path, "r", locking=False) as file:
            file.visititems(
                lambda name, item: found.setdefault(name, []).append(item[:]) if hasattr(item, "shape") else None
            )
    return {name: np.concatenate(parts) for name, parts in found.items() if name != "manifest"}


def assert_same(folder, expected):
    found = arrays(folder)
    assert found.keys() == expected.keys()
    assert [name for name in found if found[name].tobytes() != expected[name].tobytes()] == []


def files(folder):
    """Each file's inode and time, which change when it is written again."""
    paths = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): (path.stat().st_ino, path.stat().st_mtime_ns) for path in paths}


def rewritten(folder, before):
    return sorted(name for name, stamp in files(folder).items() if before.get(name) != stamp)


def shard(folder, index):
    return folder / f"shard-{index:05d}.h5"


def flip(path, place):
    data = bytearray(path.read_bytes())
    data[place] ^= 0x10
    path.write_bytes(data)


def flip_inside(path, array):
    with h5py.File(path, "r") as file:
        chunk = file[array].id.get_chunk_info(0)
    flip(path, chunk.byte_offset + chunk.size // 2)


def truncate(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
