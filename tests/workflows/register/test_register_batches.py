import csv
import json
from pathlib import Path

import pytest
import tifffile
from numpy.testing import assert_allclose

from smmseg.settings import RegisterSettings
from smmseg.workflows.register.inputs.groups import find_groups
from smmseg.workflows.register.request import RegisterJob


def summary():
    return {row["input"]: row for row in csv.DictReader(Path("out/summary.csv").open())}


@pytest.mark.parametrize(
    ("by", "expected"),
    [
        ("folder", {"s1/anat": 3, "s2/anat": 1, "s2/func": 1}),
        ("{subject}/*/*", {"s1": 3, "s2": 2}),
        ("{s}/anat/{s}_*.tif", {"s1": 3, "s2": 1}),
        (
            "{scan}_?.tif",
            {"s1/anat/s1_a": 1, "s1/anat/s1_b": 1, "s2/anat/s2_a": 1, "s2/func/s2_a": 1},
        ),
    ],
)
def test_files_are_grouped_by_their_folders_or_names(smmseg, by, expected):
    names = (
        "s1/anat/s1_a_10",
        "s1/anat/s1_a_2",
        "s1/anat/s1_b_1",
        "s2/anat/s2_a_1",
        "s2/func/s2_a_1",
    )
    for path in (Path(f"study/{name}.tif") for name in (*names, "s1/anat/s1_mask")):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    job = RegisterJob(images=[Path("study")], output=Path("out"), settings=RegisterSettings())
    groups = find_groups(job, by, None).images
    assert {name.as_posix(): len(images) for name, images in groups.items()} == expected
    assert next(iter(groups.values()))[0].name == "s1_a_2.tif"


def test_a_flight_goes_on_past_bad_captures_and_resumes(smmseg, plane):
    Path("flight").mkdir()
    for capture in range(1, 5):
        tifffile.imwrite(f"flight/IMG_{capture}_1.tif", plane.view(plane.motion(0, capture, 0)))
        tifffile.imwrite(f"flight/IMG_{capture}_2.tif", plane.view())
    tifffile.imwrite("flight/IMG_3_1.tif", 0 * plane.view())
    Path("flight/IMG_4_1.tif").write_bytes(b"II*\0")
    command = "register", ".", "--group-by", "{capture}_*.tif", "--reference", "*_2.tif"
    command += "-o", "out", "-j", 1, "--resume"
    run = smmseg(*command)
    assert (run.code, run.out.splitlines()[0]) == (1, "2 registered, 2 failed")
    assert [row["status"] for row in summary().values()] == ["ok", "ok", "failed", "failed"]
    moved = json.loads(Path("out/flight/IMG_2/transforms.json").read_text())["images"][0]
    assert_allclose(moved["matrix"], plane.motion(0, 2, 0), atol=0.05)
    sheet = Path("out/index.html").read_text("utf-8")
    assert sheet.index("IMG_3/before_after.png") < sheet.index("IMG_1/before_after.png")

    Path("out/flight/IMG_1/IMG_1_1_registered.tif").unlink()
    tifffile.imwrite("flight/IMG_3_1.tif", plane.view())
    assert smmseg(*command).out.splitlines()[0] == "2 registered, 1 done before, 1 failed"


def test_each_file_goes_to_one_template_and_earlier_ones_stay_listed(smmseg, trio, stored):
    command = "--group-by", "file", "--reference", "a.tif", "-o", "out", "-j", 1
    assert smmseg("register", "a.tif", "b.tif", *command).code == 0
    assert smmseg("register", "c.tif", *command).code == 0
    assert list(summary()) == ["b", "c"]
    assert_allclose(stored("out/c")["images"][0]["matrix"], trio["c.tif"], atol=0.1)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--group-by", "*.tif"], "in braces"),
        (["--group-by", "{x}.png", "-q"], "no images to register"),
        (["--group-by", "folder", "-o", "one.tif"], "give -o a folder"),
        (["--resume"], "add --group-by"),
    ],
)
def test_an_unusable_batch_gets_one_line(smmseg, trio, options, words):
    assert smmseg("register", ".", *options).refused(words)


@pytest.mark.parametrize("sidecar", ["b.tfw", "b.tif.aux.xml"])
def test_an_edited_sidecar_is_not_resumed_but_mere_statistics_are(smmseg, trio, sidecar):
    texts = {
        "b.tfw": "1\n0\n0\n-1\n{}\n0\n",
        "b.tif.aux.xml": "<PAMDataset><GeoTransform>{},1,0,0,0,-1</GeoTransform></PAMDataset>",
    }
    command = "register", "b.tif", "--group-by", "file", "--reference", "a.tif", "--resume", "-j", 1
    for east in (5, 50):
        Path(sidecar).write_text(texts[sidecar].format(east))
        assert smmseg(*command).out.splitlines()[0] == "1 registered"
    Path("a.tif.aux.xml").write_text("<PAMDataset><Metadata/></PAMDataset>")
    assert "1 done before" in smmseg(*command).out
