import json
import resource
import subprocess
import sys
from pathlib import Path

import nibabel
import numpy as np
import PIL.Image
import pytest
import rasterio

from smmseg import evaluate
from smmseg.io.records.reports import Report, read_record

OUT = Path("smmseg-out")


def read(path):
    gzipped = str(path).endswith(".gz")
    return np.asarray(nibabel.load(path).dataobj if gzipped else PIL.Image.open(path))


def names(folder):
    return sorted(path.name for path in Path(folder).iterdir())


def test_a_picture_gets_labels_an_overlay_and_a_report(smmseg, noisy, stripes):
    run = smmseg("segment", noisy("a.png"), "-k", 3)
    assert run.code == 0
    assert names(OUT) == ["a_labels.png", "a_overlay.png", "a_report.json"]
    assert np.array_equal(read(OUT / "a_labels.png"), stripes)
    report = json.loads((OUT / "a_report.json").read_text())
    assert report["format"] == 1
    assert [each["pixels"] for each in report["classes"]] == [192, 288, 384]
    assert report["convergence"]["iterations"] == len(report["convergence"]["log_likelihoods"])
    assert run.out.splitlines()[1].split()[:3] == ["1", "192", "22.2%"]


def test_the_choice_of_k_is_reported_unless_quiet(smmseg, noisy):
    said = smmseg("segment", noisy("a.png")).err
    assert f"K = {json.loads((OUT / 'a_report.json').read_text())['settings']['classes']}" in said
    quiet = smmseg("segment", "a.png", "-q")
    assert (quiet.code, quiet.out, quiet.err) == (0, "", "")


def test_a_named_label_map_is_the_only_file_and_is_simply_replaced(smmseg, noisy):
    for name in ("a.png", "b.png"):
        assert smmseg("segment", noisy(name), "-k", 3, "-o", "out/map.tif").code == 0
    assert names("out") == ["map.tif"]


@pytest.mark.parametrize("first", ["out", "out/a.tif"])
def test_the_extras_of_another_image_are_kept(smmseg, noisy, first):
    extras = "-k", 3, "--probabilities", "-o"
    assert smmseg("segment", noisy("x/a.png"), *extras, first).code == 0
    before = Path("out/a_probabilities.tif").read_bytes()
    assert smmseg("segment", "x/a.png", *extras, first).code == 0
    assert smmseg("segment", noisy("y/a.png", 1), *extras, "out/a.tif").refused("--overwrite")
    assert Path("out/a_probabilities.tif").read_bytes() == before
    assert smmseg("segment", "y/a.png", *extras, "out/a.tif", "--overwrite").code == 0


def test_a_named_label_map_leaves_no_stale_extras(smmseg, noisy):
    named = "-k", 3, "-o", "out/l.png"
    smmseg("segment", noisy("a.png"), *named, "--fractions")
    Path("out/l_labels.png").touch()
    smmseg("segment", "a.png", *named, "--probabilities")
    assert names("out") == ["l.png", "l_labels.png", "l_probabilities.tif", "l_report.json"]
    assert smmseg("segment", noisy("b.png", 1), *named).refused("a.png", "--overwrite")
    assert smmseg("segment", "b.png", *named, "--overwrite").code == 0
    assert names("out") == ["l.png", "l_labels.png", "l_report.json"]
    assert read_record(Path("out/l_report.json"), Report).input.endswith("b.png")


def test_a_named_label_map_spares_the_results_of_a_folder_run(smmseg, noisy):
    smmseg("segment", noisy("a.png"), "-k", 3, "--fractions")
    before = {path: path.read_bytes() for path in OUT.iterdir()}
    named = "segment", "a.png", "-k", 2, "-o", OUT / "a.png"
    assert smmseg(*named).code == 0
    assert smmseg(*named, "--probabilities").refused("a_report.json", "--overwrite")
    assert {path: path.read_bytes() for path in before} == before
    assert smmseg(*named, "--probabilities", "--overwrite").code == 0
    assert names(OUT) == ["a.png", "a_probabilities.tif", "a_report.json"]


def test_a_result_that_cannot_be_right_exits_with_1_and_is_in_the_summary(smmseg, noisy):
    head = noisy("scans/head.nii.gz")
    run = smmseg("segment", head, "--config", "brain", "-q")
    assert run.code == 1
    assert "skull" in run.err
    assert smmseg("segment", "scans", "--config", "brain", "-o", "batch").code == 1
    row = Path("batch/summary.csv").read_text().splitlines()[1]
    assert row.startswith("head.nii.gz,failed")
    assert "skull" in row


def test_fractions_give_the_volumes(smmseg, noisy):
    assert smmseg("segment", noisy("t1.nii.gz"), "-k", 3, "--fractions").code == 0
    shares = read(OUT / "t1_fractions.nii.gz")
    assert shares.sum(axis=-1) == pytest.approx(1, abs=1e-5)
    classes = json.loads((OUT / "t1_report.json").read_text())["classes"]
    volumes = shares.sum(axis=(0, 1, 2), dtype=float) * 0.008
    assert [each["millilitres"] for each in classes] == pytest.approx(volumes)


def test_a_volume_gets_millilitres_probabilities_and_a_bias_field(smmseg, noisy):
    extras = "--probabilities", "--bias-field"
    run = smmseg("segment", noisy("t1.nii.gz"), "-k", 3, *extras)
    assert "15.36" in run.out  # 1920 voxels of 8 mm³
    labels, probabilities, bias, corrected = (
        read(OUT / f"t1_{kind}.nii.gz") for kind in ("labels", "probabilities", "bias", "corrected")
    )
    assert np.array_equal(probabilities.argmax(-1) + 1, labels)
    assert corrected * bias == pytest.approx(read("t1.nii.gz"), rel=1e-5)


def test_a_second_contrast_separates_what_the_first_cannot(smmseg, noisy, stripes):
    noisy("s_t2.png", 1, (50, 50, 200))
    smmseg("segment", noisy("s.png", 0, (60, 150, 150)), "-k", 3, "--channel", "{stem}_t2.png")
    labels = read(OUT / "s_labels.png")
    assert len(set(zip(labels.ravel(), stripes.ravel(), strict=True))) == len(set(labels.flat)) == 3


@pytest.mark.parametrize("together", [True, False])
def test_labels_keep_the_order_of_the_priors(smmseg, noisy, save, stripes, together):
    truth = 4 - np.dstack([stripes] * 10)
    maps = [np.where(truth == k, 0.8, 0.1).astype("f4") for k in (1, 2, 3)]
    files = [np.stack(maps, -1)] if together else maps
    flags = [f"--priors={save(f'p{n}.nii.gz', values)}" for n, values in enumerate(files)]
    assert smmseg("segment", noisy("t1.nii.gz"), *flags).code == 0
    assert np.array_equal(read(OUT / "t1_labels.nii.gz"), truth)


def test_a_mask_leaves_zeros(smmseg, noisy, save, stripes):
    mask = save("mask.png", np.uint8(stripes < 3))
    smmseg("segment", noisy("a.png"), "-k", 2, "--mask", mask)
    assert np.array_equal(read(OUT / "a_labels.png"), stripes * (stripes < 3))


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["missing.png"], ["missing.png", "no such file"]),
        (["flat.png"], ["flat.png"]),
        (["two.png", "-k", 3], ["two.png"]),
        (["a.png", "--mask", "empty.png"], ["a.png", "mask"]),
        (["a.png", "--mask", "flat.png"], ["flat.png", "5 x 5", "24 x 36"]),
        (["a.png", "-o", "labels.jpg"], ["labels.jpg", "JPEG"]),
        (["a.png", "-o", "seg.nrrd"], ["seg.nrrd", ".nii.gz"]),
        (["a.png", "--channel", "two.png", "empty.png"], ["empty.png", "quote"]),
        (["a.png", "--atlas", "none*.png"], ["none*.png", "no such file"]),
        (["a.png", "-o", "a.png"], ["a.png", "is an input"]),
        (["a.png", "-o", "link.png"], ["link.png", "is an input"]),
        (["a.png", "--mask", "two.png", "-o", "two.png", "--overwrite"], ["is an input"]),
        (["a.png", "two.png", "-o", "labels.png"], ["needs a folder"]),
    ],
)
def test_a_refusal_is_one_line_and_changes_nothing(smmseg, noisy, save, stripes, arguments, words):
    Path("link.png").symlink_to(noisy("a.png"))
    save("flat.png", np.ones((5, 5), "u1"))
    save("two.png", stripes % 2)
    save("empty.png", stripes * 0)
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert smmseg("segment", *arguments).refused(*words)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_an_unwritable_destination_is_found_before_computing(smmseg, noisy, monkeypatch):
    monkeypatch.delattr("smmseg.workflows.segment.job.segment_image")
    Path("file").touch()
    assert smmseg("segment", noisy("a.png"), "-o", "file/out").refused("cannot be written")


def test_results_of_another_input_are_kept(smmseg, noisy):
    first, second = noisy("a/t1.png"), noisy("b/t1.png", levels=(180, 120, 60))
    assert smmseg("segment", first, "-k", 3).code == 0
    labels = (OUT / "t1_labels.png").read_bytes()
    assert smmseg("segment", second, "-k", 3).refused("a/t1.png", "--overwrite")
    assert (OUT / "t1_labels.png").read_bytes() == labels
    assert smmseg("segment", second, "-k", 3, "--overwrite").code == 0
    assert (OUT / "t1_labels.png").read_bytes() != labels


def test_a_file_of_unknown_origin_is_kept(smmseg, noisy, save, stripes):
    save("a_labels.png", stripes)
    assert smmseg("segment", noisy("a.png"), "-o", ".").refused("a_labels.png", "--overwrite")


def test_running_again_replaces_all_the_results(smmseg, noisy):
    smmseg("segment", noisy("a.png"), "-k", 3, "--probabilities")
    assert smmseg("segment", Path("a.png").absolute(), "-k", 2).code == 0
    assert read(OUT / "a_labels.png").max() == 2
    assert names(OUT) == ["a_labels.png", "a_overlay.png", "a_report.json"]


def test_a_full_disk_leaves_the_earlier_results_as_they_were(smmseg, noisy):
    smmseg("segment", noisy("a.png"), "-k", 3)
    before = {path: path.read_bytes() for path in OUT.iterdir()}
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (4000, limits[1]))  # All fit but the overlay.
    try:
        run = smmseg("segment", "a.png", "-k", 2)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert run.refused("smmseg-out/a_overlay.png: cannot be written")
    assert {path: path.read_bytes() for path in OUT.iterdir()} == before


def test_of_simultaneous_runs_with_one_stem_only_one_writes(tmp_path, noisy):
    images = [noisy(tmp_path / folder / "t1.png") for folder in "abc"]
    command = [sys.executable, "-m", "smmseg", "segment", "-qk3", "-o", tmp_path / "out"]
    runs = [subprocess.Popen([*command, image], stderr=subprocess.DEVNULL) for image in images]
    codes = [run.wait() for run in runs]
    assert sorted(codes) == [0, 2, 2]
    report = json.loads((tmp_path / "out/t1_report.json").read_text())
    assert report["input"] == str(images[codes.index(0)])


def test_an_atlas_of_label_maps_gives_the_priors(smmseg, noisy, save, stripes):
    truth = 4 - np.dstack([stripes] * 10)
    flags = [f"--atlas={save(f'a{n}.nii.gz', np.roll(truth, n, axis=1))}" for n in (0, 1)]
    assert smmseg("segment", noisy("t1.nii.gz"), *flags).code == 0
    assert np.array_equal(read(OUT / "t1_labels.nii.gz"), truth)
    assert smmseg("segment", "t1.nii.gz", *flags, "--priors=a0.nii.gz").refused("not both")


def test_quoted_wildcards_give_the_other_files_in_order(smmseg, noisy):
    for number in (1, 10, 2):
        noisy(f"[x]/b{number}.png", number)
    for pattern in ("*/b*.png", "{dir}/b*.png"):
        assert smmseg("segment", "[x]/b1.png", "-k", 3, "--channel", pattern).code == 0
        channels = json.loads((OUT / "b1_report.json").read_text())["companions"]["channels"]
        assert [Path(name).name for name in channels] == ["b2.png", "b10.png"]


def test_regions_are_counted_apart_from_the_classes(smmseg, noisy):
    lines = smmseg("segment", noisy("a.png"), "-k", 3, "--regions", 2).out.splitlines()
    assert "2 regions" in lines[0]
    assert lines[1].split() == ["class", "pixels", "share", "fitted", "mean"]


def test_each_option_without_effect_gets_a_note(smmseg, noisy):
    flags = "--beta=12", "--mrf-size=5", "--resume", "--pattern=*.png"
    run = smmseg("segment", noisy("a.png"), "-k", 3, "--method", "gmm", "-o", "r.png", *flags)
    noted = [line.split()[0] for line in run.err.splitlines() if "is ignored" in line]
    assert noted == [flag.split("=")[0] for flag in flags]
    assert smmseg("segment", "a.png", "-k", 3, "--beta=12", "--resume").err == ""


def test_the_ringing_of_a_jpeg_mask_stays_out(smmseg, noisy, save, stripes):
    disc = np.hypot(*(np.indices(stripes.shape) - 12)) < 11
    smmseg("segment", noisy("a.png"), "-k", 3, "--mask", save("m.jpg", np.uint8(disc) * 255))
    assert np.array_equal(read(OUT / "a_labels.png") > 0, disc)


@pytest.mark.parametrize("text", ['{"outputs": ["labels"]}', '{"sources": 3}', "[]", "{"])
def test_a_foreign_report_is_kept_unless_overwritten(smmseg, noisy, text):
    OUT.mkdir()
    (OUT / "a_report.json").write_text(text)
    assert smmseg("segment", noisy("a.png"), "-k", 3, "--resume").refused("--overwrite")
    assert smmseg("segment", "a.png", "-k", 3, "--overwrite").code == 0


def test_a_stored_report_of_format_1_is_still_read_and_its_fields_written(smmseg, noisy):
    stored = Path(__file__).parents[2] / "fixtures/format_1" / "a_report.json"
    report = read_record(stored, Report)
    assert [each.pixels for each in report.classes] == [192, 288, 384]
    assert report.outputs["labels"] == "a_labels.png"
    smmseg("segment", noisy("a.png"), "-k", 3)
    old, new = (json.loads(path.read_text()) for path in (stored, OUT / "a_report.json"))
    assert old.keys() <= new.keys()


def test_a_band_of_another_resolution_on_the_same_map_is_a_channel(smmseg, stripes):
    rng = np.random.default_rng(0)
    for name, step, levels in ("b4.tif", 1, (60, 150, 150)), ("b11.tif", 2, (50, 50, 200)):
        values = rng.normal(np.array(levels)[stripes[::step, ::step] - 1], 4)
        place = {
            "crs": "EPSG:32633",
            "transform": rasterio.Affine(10 * step, 0, 5e5, 0, -10 * step, 5e6),
        }
        with rasterio.open(
            name, "w", "GTiff", *values.shape[::-1], 1, dtype="float32", **place
        ) as file:
            file.write(values, 1)
    assert smmseg("segment", "b4.tif", "--channel", "b11.tif", "-k", 3, "-o", "a.tif").code == 0
    with rasterio.open("a.tif") as file:
        assert evaluate(file.read(1), stripes).mean_dice > 0.97
