"""The manual's examples run, its links lead somewhere, and its generated parts are current."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tifffile
from scipy.io import savemat

from docs.generate import settings_reference
from sample_data.generate import generate
from smmseg import read_image, read_labels

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
IBSR = "IBSR_nifti_stripped/IBSR_01/IBSR_01"
STAND_INS = {  # A sample, and the names that the examples use for files like it.
    "colours.png": ["photos/1.png", "photos/2.png"],
    "head.nii.gz": [
        f"{name}.nii.gz"
        for name in ("t1", "t2", "flair", "atlas1", "atlas2", "template", "scans/a", f"{IBSR}_ana")
    ],
    "head_truth.nii.gz": [
        f"{name}.nii.gz"
        for name in (
            "t1_seg",
            "atlas1_seg",
            "atlas2_seg",
            "template_mask",
            "scans/a_mask",
            f"{IBSR}_ana_brainmask",
        )
    ],
    "bands/a.tif": ["red.tif", "fields.tif"],
    "bands/b.tif": ["green.tif"],
    "bands/c.tif": ["nir.tif", "clouds.tif"],
}


def examples(language):
    """Return each page's code in a language, joined in order."""
    found = {
        page.name: re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)
        for page in PAGES
    }
    return [pytest.param("".join(blocks), id=name) for name, blocks in found.items() if blocks]


@pytest.fixture
def desk(tmp_path, monkeypatch, on_map):
    """A working folder with the files that the examples name."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    samples = shutil.copytree(ROOT / "sample_data", Path("sample_data"))
    for sample, names in STAND_INS.items():
        for name in names:
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(samples / sample, name)
    truth = (samples / "bands/truth.json").read_text()
    for old, new in zip("abc", ("red", "green", "nir"), strict=True):
        truth = truth.replace(f"{old}.tif", f"{new}.tif")
    Path("truth.json").write_text(truth)
    frames = [tifffile.imread("red.tif")[shift : shift + 150, :150] for shift in range(4)]
    for name in ("nuclei.tif", "actin.tif", "timelapse.tif"):
        tifffile.imwrite(name, np.array(frames), imagej=True, metadata={"axes": "TYX"})
    for name in ("flight/IMG_0001_1.tif", "flight/IMG_0001_2.tif", "movies/one.tif"):
        Path(name).parent.mkdir(exist_ok=True)
        shutil.copy("timelapse.tif" if "movies" in name else "red.tif", name)
    for name in ("red", "green", "cells"):
        Path(f"{name}.csv").write_text("x,y\n30,40\n120,35\n70,110\n")
    for name, east in (("june", 0), ("july", 20), ("july_20m", 20)):
        on_map(f"{name}.tif", frames[0], east)
    annotations = Path("BSR/BSDS500/data/groundTruth/val")
    annotations.mkdir(parents=True)
    cell = np.array([[{"Segmentation": read_labels(samples / "colours_truth.png").values[0]}]])
    for name in "12":
        savemat(annotations / f"{name}.mat", {"groundTruth": cell})


@pytest.mark.parametrize("script", examples("sh"))
def test_shell_examples_run(desk, script):
    done = subprocess.run(["bash", "-ec", script], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("program", examples("python"))
def test_python_examples_run(desk, program, capsys):
    exec(program, {})
    assert capsys.readouterr().out


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_page_and_a_heading(page):
    for name, anchor in re.findall(r"\]\((?!http)([^#)]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]


def test_the_settings_reference_is_current():
    assert (ROOT / "docs/settings.md").read_text("utf-8") == settings_reference(), "make generated"


def test_the_samples_are_what_their_script_writes(tmp_path):
    generate(tmp_path)
    for name in ("shapes.png", "colours.png", "head.nii.gz", "bands/c.tif"):
        fresh, stored = (read_image(folder / name) for folder in (tmp_path, ROOT / "sample_data"))
        assert np.mean(fresh.values != stored.values) < 0.001  # Rounding differs between platforms.
