import shutil

import pytest
from click.testing import CliRunner

import butfor as bf
from butfor.cli import main
from butfor.jobs import add_pixels
from tests.render.studio import contents, generate

STATE = {"groups": 3, "shard_size": 2, "do": "ball.color=(0,0,1)@0.4"}


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return generate(tmp_path_factory.mktemp("state"), **STATE)


@pytest.fixture(scope="module")
def direct(tmp_path_factory):
    return generate(tmp_path_factory.mktemp("direct"), render="rgb,depth", resolution=16, **STATE)


@pytest.fixture
def folder(original, tmp_path):
    return shutil.copytree(original.folder, tmp_path / "data")


def add(folder, render="rgb,depth", resolution=16, **settings):
    return bf.add_pixels(folder, render, resolution, workers=1, progress=False, **settings)


def files(folder):
    return {path.name: (path.stat().st_ino, path.read_bytes()) for path in folder.iterdir()}


def during_second_shard(monkeypatch, action):
    """Run `action` once, while the copy of the second shard is half written."""
    batches = add_pixels.pixel_batches
    pending = [action]

    def watched(encoder, *rest):
        for batch in batches(encoder, *rest):
            yield batch
            if encoder.groups == 1 and pending:
                pending.pop()()

    monkeypatch.setattr(add_pixels, "pixel_batches", watched)


def damage(folder, array):
    with bf.load(folder).shard(0) as shard:
        offset = shard.dataset(array).id.get_chunk_info(0).byte_offset
    content = bytearray(shard.path.read_bytes())
    content[offset + 5] ^= 1
    shard.path.write_bytes(content)


def interrupt():
    raise KeyboardInterrupt


def test_the_result_is_what_generate_would_have_written(folder, direct):
    result = CliRunner().invoke(main, ["render", str(folder), "--render", "depth,rgb", "--resolution", "16"])
    assert result.exit_code == 0 and "rgb,depth at 16x16" in result.stdout
    assert bf.load(folder).manifest == direct.manifest
    assert contents(bf.load(folder)) == contents(direct)


def test_an_interrupted_run_leaves_the_dataset_as_it_was_and_resumes(folder, original, direct, monkeypatch):
    before = files(folder)
    during_second_shard(monkeypatch, interrupt)
    with pytest.raises(KeyboardInterrupt):
        add(folder)
    halfway = files(folder)
    assert {name for name in halfway if halfway[name] != before.get(name)} == {"shard-00000.h5"}
    assert contents(bf.load(folder)) == contents(original)
    generate(folder, **STATE)
    assert not bf.verify(folder, workers=1, progress=False).damage
    assert files(folder) == halfway
    add(folder)
    assert files(folder)["shard-00000.h5"] == halfway["shard-00000.h5"]
    assert contents(bf.load(folder)) == contents(direct)


def test_a_reader_that_was_opened_earlier_goes_on_reading(folder, original):
    opened = bf.load(folder)
    unopened = bf.load(folder)
    contents(opened)
    add(folder)
    assert contents(opened) == contents(unopened) == contents(original)


def test_the_first_command_still_resumes_and_extends_it(folder, direct):
    add(folder)
    before = files(folder)
    add(folder, "rgb", None)
    generate(folder, **STATE)
    assert files(folder) == before
    (folder / "shard-00000.h5").unlink()
    grown = generate(folder, **{**STATE, "groups": 5})
    assert grown["counterfactual/rgb"][:3].tobytes() == direct["counterfactual/rgb"].tobytes()
    assert grown[4].observational.depth.tobytes() == grown.draw(4, channels="depth")["depth"].tobytes()


def test_verify_checks_the_pixels_and_repairs_them(folder, direct):
    add(folder)
    assert bf.verify(folder, workers=1, progress=False).resimulated == 3
    damage(folder, "counterfactual/rgb")
    assert list(bf.verify(folder, repair=True, workers=1, progress=False).repaired) == ["shard-00000.h5"]
    assert contents(bf.load(folder)) == contents(direct)


def test_generate_does_not_pretend_to_add_pixels(folder):
    with pytest.raises(bf.InputError, match="butfor render"):
        generate(folder, render="rgb", **STATE)


def test_channels_add_up_and_only_overwrite_takes_any_away(folder, original, direct, monkeypatch):
    add(folder, "rgb")
    add(folder, "depth", None)
    assert contents(bf.load(folder)) == contents(direct)
    with pytest.raises(bf.InputError, match="--overwrite"):
        add(folder, "rgb", 8)
    seen = []
    during_second_shard(monkeypatch, lambda: seen.append(contents(bf.load(folder))))
    add(folder, "mask", 8, overwrite=True)
    assert seen == [contents(direct)]
    assert bf.load(folder)["observational/mask"].shape[2:] == (8, 8)
    assert "observational/rgb" not in bf.load(folder).paths


def test_old_pixels_stay_until_all_new_ones_are_drawn(folder, direct, monkeypatch):
    add(folder)
    before = files(folder)
    during_second_shard(monkeypatch, interrupt)
    with pytest.raises(KeyboardInterrupt):
        add(folder, "mask", 8, overwrite=True)
    assert contents(bf.load(folder)) == contents(direct)
    drawn = (folder / ".butfor-redrawn" / "shard-00000.h5").stat().st_ino
    add(folder, "mask", 8, overwrite=True)
    assert (folder / "shard-00000.h5").stat().st_ino == drawn
    assert files(folder).keys() == before.keys()

    damage(folder, "observational/velocity")
    before = files(folder)
    with pytest.raises(bf.RunError, match="verify --repair"):
        add(folder, "rgb", 8, overwrite=True)
    assert files(folder) == before


def test_a_dataset_that_grows_meanwhile_keeps_its_new_groups(folder, monkeypatch):
    during_second_shard(monkeypatch, lambda: generate(folder, **{**STATE, "groups": 4}))
    with pytest.raises(bf.RunError, match="changed"):
        add(folder)
    assert bf.load(folder)["group_id"].tolist() == [0, 1, 2, 3]


def test_damage_is_reported_and_never_copied_into_a_new_shard(folder):
    damage(folder, "observational/velocity")
    before = files(folder)
    with pytest.raises(bf.RunError, match="verify --repair"):
        add(folder)
    assert files(folder) == before


def test_an_unfinished_dataset_is_refused(folder):
    (folder / "shard-00001.h5").unlink()
    with pytest.raises(bf.RunError, match="incomplete"):
        add(folder)
