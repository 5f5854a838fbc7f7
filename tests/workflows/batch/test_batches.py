import csv
import os
import signal
from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import PIL.Image

from smmseg.errors import LimitError
from smmseg.workflows.batch.executors import run_all
from smmseg.workflows.paths.finding import find_images

OUT = Path("smmseg-out")


def rows():
    with (OUT / "summary.csv").open(encoding="utf-8", newline="") as file:
        return {row["input"]: row for row in csv.DictReader(file)}


def touch(*names):
    for name in names:
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).touch()


def found(*inputs, pattern=None, companions=()):
    result = find_images([Path(name) for name in inputs], pattern, companions)
    return {str(image): str(prefix) for image, prefix in result.images.items()}


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.links, self.tags, self.text = [], set(), ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [unquote(value) for key, value in attributes if key in ("href", "src")]

    def handle_data(self, data):
        self.text += data


def test_a_folder_is_mirrored_and_a_bad_file_does_not_stop_it(smmseg, noisy, stripes):
    odd = "=1+1 <i>é [x] #%20.png"
    for name in ("a.png", "sub/b.nii.gz", odd):
        noisy(f"in/{name}")
    touch("in/Thumbs.db", "in/<u>broken.png")
    run = smmseg("segment", "in", "-k", 3)
    assert run.code == 1
    assert "in/Thumbs.db" in run.err
    assert "error: in/<u>broken.png: the file is empty" in run.err
    assert "3 segmented, 1 failed" in run.out
    assert np.array_equal(PIL.Image.open(OUT / "a_labels.png"), stripes)

    table = rows()
    statuses = {name: row["status"] for name, row in table.items()}
    assert statuses == {
        "a.png": "ok",
        "sub/b.nii.gz": "ok",
        f"'{odd}": "ok",
        "<u>broken.png": "failed",
    }
    assert table["sub/b.nii.gz"]["labels"] == "sub/b_labels.nii.gz"
    assert float(table["sub/b.nii.gz"]["millilitres_1"]) == 15.36

    page = Page(OUT / "index.html")
    assert odd in page.text
    assert not page.tags & {"i", "u"}
    assert len(page.links) == 1 + 3 * 4
    assert all((OUT / link).is_file() for link in page.links)


def test_resume_repeats_only_what_changed_or_was_left_unfinished(smmseg, noisy):
    for name in "abcd":
        noisy(f"in/{name}.png")
    smmseg("segment", "in", "-k", 3)
    summary = rows()
    noisy("in/a.png", seed=1)
    (OUT / "b_overlay.png").unlink()
    os.utime(OUT / "c_labels.png", (0, 0))  # As if killed between the report and the labels.
    assert "3 segmented, 1 done before" in smmseg("segment", "in", "-k", 3, "--resume").out
    assert rows()["d.png"] == summary["d.png"]
    assert "4 segmented\n" in smmseg("segment", "in", "-k", 2, "--resume").out


def test_a_pattern_gives_each_scan_its_mask(smmseg, noisy, save, stripes):
    for label in (1, 3):
        noisy(f"in/s{label}.png")
        save(f"in/s{label}-roi.png", np.uint8(stripes != label))
    assert smmseg("segment", "in", "-k", 2, "--mask", "{stem}-roi.png").code == 0
    assert list(rows()) == ["s1.png", "s3.png"]
    for label in (1, 3):
        labels = np.asarray(PIL.Image.open(OUT / f"s{label}_labels.png"))
        assert np.array_equal(labels == 0, stripes == label)


def test_outputs_among_the_inputs_are_skipped_and_earlier_batches_stay_listed(smmseg, noisy):
    noisy("a.png")
    smmseg("segment", ".", "-k", 3)
    noisy("b.png")
    run = smmseg("segment", ".", "-k", 3, "--pattern", "b*")
    assert "2 files (output of smmseg)" in run.err
    assert "1 segmented" in run.out
    assert list(rows()) == ["a.png", "b.png"]


def test_one_image_never_overwrites_another(smmseg, noisy):
    noisy("a.png")
    before = noisy("a_overlay.png").read_bytes()
    run = smmseg("segment", ".", "-k", 3, "-o", ".", "--overwrite")
    assert (run.code, Path("a_overlay.png").read_bytes()) == (1, before)
    assert "is an input" in run.err


def test_refusals_of_a_whole_batch(smmseg, noisy):
    touch("in/notes.txt")
    assert smmseg("segment", "in", "-q").refused("no images")
    Path("index.html").write_text("mine")
    assert smmseg("segment", noisy("a.png"), noisy("b.png"), "-o", ".").refused("index.html")
    assert Path("index.html").read_text() == "mine"


def test_only_the_scans_of_ibsr_are_found(smmseg):
    kinds = "ana", "ana_strip", "ana_brainmask", "seg_ana", "segTRI_ana", "segTRI_fill_ana"
    touch(*(f"nifti/IBSR_01/IBSR_01_{kind}.nii.gz" for kind in kinds))
    assert list(found("nifti").values()) == ["IBSR_01/IBSR_01_ana", "IBSR_01/IBSR_01_ana_strip"]
    assert list(found("nifti", pattern="*_strip.*").values()) == ["IBSR_01/IBSR_01_ana_strip"]
    assert not found("nifti", pattern="IBSR_01*nothing")
    for end in ("hdr", "img"):
        touch(f"raw/images/IBSR_01_ana.{end}", f"raw/segmentation/IBSR_01_segTRI_ana.{end}")
    assert found("raw") == {"raw/images/IBSR_01_ana.hdr": "images/IBSR_01_ana"}
    assert list(found("raw", pattern="*.img")) == ["raw/images/IBSR_01_ana.img"]


def test_another_contrast_is_not_an_image_of_its_own(smmseg):
    touch(*(f"in/sub-{n}_{contrast}.nii" for n in (1, 2) for contrast in ("T1w", "T2w")))
    assert list(found("in", companions=["{base}_T2w.nii"]).values()) == ["sub-1_T1w", "sub-2_T1w"]


def test_no_two_images_share_an_output(smmseg):
    touch("x/a.png", "x/a.jpg", "x/a_png.tif", "x/b.png", "y/b.png", "y/c.nii", "y/c.nii.gz")
    assert list(found("x").values()) == ["a_jpg", "a_png", "a_png_2", "b"]
    assert list(found("y/c.nii", "y/c.nii.gz").values()) == ["c_nii", "c_nii_gz"]
    assert list(found("x/a.png", "y/b.png", "x/../y/b.png").values()) == ["a", "b"]
    assert list(found("x/b.png", "y/b.png").values()) == ["x/b", "y/b"]
    assert found("x", "y", pattern="b.*") == {"x/b.png": "x/b", "y/b.png": "y/b"}


def test_linked_folders_are_followed_but_not_in_circles(smmseg):
    touch("in/a.png", "elsewhere/b.png")
    Path("in/more").symlink_to("../elsewhere")
    Path("in/loop").symlink_to(".")
    assert list(found("in").values()) == ["a", "more/b"]


def test_a_job_that_kills_its_worker_fails_alone():
    harmless = signal.SIGURG
    outcomes = dict(run_all(signal.raise_signal, [harmless, signal.SIGKILL, *[harmless] * 4]))
    assert isinstance(outcomes.pop(1), LimitError)
    assert outcomes == dict.fromkeys([0, 2, 3, 4, 5])


def test_a_refused_image_leaves_its_finished_namesake_listed(smmseg, noisy):
    noisy("s1/t1.png"), noisy("s2/t1.png")
    assert [smmseg("segment", folder, "-k", 3).code for folder in ("s1", "s2", "s2")] == [0, 1, 1]
    assert (OUT / "summary.csv").read_text().count("t1.png,ok") == 1
    assert "1 segmented, 1 failed" in Page(OUT / "index.html").text


def test_the_summary_of_regions_has_no_columns_for_classes(smmseg, noisy):
    smmseg("segment", noisy("in/a.png").parent, "-k", 3, "--regions", 2)
    assert rows()["a.png"]["regions"] == "2"
    assert "pixels_1" not in rows()["a.png"]
