import json
import shutil
from pathlib import Path

import numpy as np
import PIL.Image
import pytest
from scipy import ndimage

from smmseg import load_config

STORED = Path(__file__).parents[2] / "fixtures/format_1/a_report.json"
PAIRS = (1, 2), (2, 3), (3, 1), (2, 2)


def labels(path):
    return np.asarray(PIL.Image.open(path))


@pytest.fixture
def tiles(smmseg, save, phantom):
    """Write tiles of unlike sizes that each lack a class, and return their truths."""
    truths = [
        np.where(phantom(2, (60 + 9 * n, 20 + 30 * n))[1] == 1, *p) for n, p in enumerate(PAIRS)
    ]
    for n, truth in enumerate(truths):
        save(f"tiles/{n}.png", np.random.default_rng(n).normal(60 * truth, 8).astype("u1"))
    return truths


def test_a_label_means_the_same_in_every_tile(smmseg, tiles):
    Path("tiles/broken.png").write_bytes(b"\x89PNG")
    run = smmseg("segment", "tiles", "--same-classes", "-o", "out")
    assert "4 segmented, 1 failed" in run.out
    for n, truth in enumerate(tiles):
        assert np.mean(labels(f"out/{n}_labels.png") == truth) > 0.99


def test_resuming_keeps_the_tiles_until_the_classes_change(smmseg, tiles):
    command = "segment", "tiles", "-k", 3, "--same-classes", "--resume", "-j", 1
    smmseg(*command)
    assert "4 done before" in smmseg(*command).out
    Path("tiles/3.png").unlink()
    assert "3 segmented" in smmseg(*command).out


@pytest.mark.parametrize("options", [[], ["--method", "gmm"]])
def test_a_report_gives_its_own_image_the_same_labels(smmseg, save, phantom, options):
    truth = phantom(grid=(120, 130))[1]
    light = ndimage.gaussian_filter(15.0 * truth**2, 1) * np.linspace(0.7, 1.3, 130)
    save("a.png", np.random.default_rng(0).poisson(light).astype("u1"))
    smmseg("segment", "a.png", "-k", 3, *options, "-o", "first")
    assert smmseg("segment", "a.png", "--classes-from", "first/a_report.json").code == 0
    assert np.mean(labels("smmseg-out/a_labels.png") == labels("first/a_labels.png")) > 0.995


def test_a_report_of_the_first_release_gives_its_classes(smmseg, save, stripes):
    truth = stripes.clip(2)
    save("b.png", np.random.default_rng(0).normal(60 * truth, 5).astype("u1"))
    assert smmseg("segment", "b.png", "--classes-from", STORED).code == 0
    np.testing.assert_array_equal(labels("smmseg-out/b_labels.png"), truth)


def test_classes_that_do_not_suit_are_refused(smmseg, noisy, save):
    save("rgb.png", np.random.default_rng(0).integers(0, 255, (9, 9, 3), "u1"))
    smmseg("segment", noisy("a.png"), "-k", 3, "-o", "out")
    report = Path("out/a_report.json")
    assert smmseg("segment", "rgb.png", "--classes-from", report).refused("rgb.png", "3 channel")
    assert smmseg("segment", "a.png", "--classes-from", report, "-k", 2).refused("2 classes")
    assert smmseg("segment", "a.png", "--classes-from", "a.png").refused("not a report")
    for key, value in ("scales", [[[-1]]] * 3), ("proportions", [1, 2]), ("spread", [0]):
        content = json.loads(Path(shutil.copy(report, "bad.json")).read_text())
        content["mixture"][key] = value
        Path("bad.json").write_text(json.dumps(content))
        assert smmseg("segment", "a.png", "--classes-from", "bad.json").refused("damaged")


@pytest.mark.parametrize(
    ("stored", "adapt"),
    [
        ("bias_degree: 3, radial_bias: false, partial_volumes: true, method: gmm", True),
        ("bias_degree: 0, partial_volumes: false", None),
        ("smooth_start: false", False),
    ],
)
def test_a_config_with_retired_keys_loads(tmp_path, stored, adapt):
    (tmp_path / "old.yaml").write_text(f"segment: {{{stored}}}")
    assert load_config(tmp_path / "old.yaml").segment.adapt is adapt


def test_one_image_gets_the_same_classes_alone_as_in_a_folder(smmseg, save, phantom):
    light = 50.0 * phantom(grid=(120, 130))[1] * np.linspace(0.7, 1.3, 130)
    save("one/a.png", np.random.default_rng(0).normal(light, 4).astype("u1"))
    smmseg("segment", "one", "-k", 3, "--same-classes", "-o", "out")
    assert smmseg("segment", "one/a.png", "-k", 3, "--same-classes", "-o", "a.png").code == 0
    np.testing.assert_array_equal(labels("a.png"), labels("out/a_labels.png"))


def test_images_of_unlike_kinds_are_named(smmseg, tiles, save):
    save("tiles/rgb.png", np.random.default_rng(0).integers(0, 255, (30, 30, 3), "u1"))
    run = smmseg("segment", "tiles", "--same-classes", "-j", 1)
    assert run.refused("0.png is 2-D with 1 channel", "rgb.png is 2-D with 3")


def test_options_that_a_report_overrules_get_a_note(smmseg, noisy):
    command = "segment", noisy("a.png"), "--classes-from", STORED
    flags = "--method=gmm", "--gray", "--means=1,2,3"
    assert [line.split()[0] for line in smmseg(*command, *flags).err.splitlines()] == [
        flag.split("=")[0] for flag in flags
    ]
    assert smmseg(*command, "--method=smm-mrf", "-k", 3, "--beta=9").err == ""


@pytest.mark.parametrize(("scale", "code"), [(256, 1), (1 / 255, 1), (1.15, 0)])
def test_values_far_outside_the_classes_are_a_problem(smmseg, noisy, scale, code):
    smmseg("segment", noisy("a.png"), "-k", 3, "-o", "out")
    PIL.Image.fromarray(labels("a.png").astype("f4") * scale).save("b.tif")
    run = smmseg("segment", "b.tif", "--classes-from", "out/a_report.json")
    assert (run.code, "far outside" in run.err) == (code, bool(code))
