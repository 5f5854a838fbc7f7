import csv
import json
from pathlib import Path

import numpy as np
import pytest
from scipy.io import savemat

from smmseg.metrics import evaluate, pooled
from smmseg.workflows.evaluate.pairing import pair


def save_mat(path, *maps):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    cell = np.empty((1, len(maps)), object)
    cell[0] = [{"Segmentation": labels} for labels in maps]
    savemat(path, {"groundTruth": cell})


def paired(results, truths, pattern=None):
    """Make empty files, pair the two folders, and return the paths from them."""
    for path in [Path("out", n) for n in results] + [Path("truth", n) for n in truths]:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    pairs = pair(Path("out"), [Path("truth")], pattern).truths
    return {
        str(result.relative_to("out")): [str(path.relative_to("truth")) for path in paths]
        for result, paths in pairs.items()
    }


def test_the_report_says_how_labels_were_paired_and_what_was_counted(smmseg, save, stripes):
    files = save("result.png", 4 - stripes), save("truth.png", stripes * (stripes > 1))
    shown = smmseg("evaluate", *files, "--mask", "truth").out
    assert "truth's nonzero pixels (77.8%)" in shown
    assert "2=2, 3=1" in shown
    report = json.loads(smmseg("evaluate", *files, "--json").out)
    assert [report[key] for key in ("pri", "vi", "covering", "counted")] == [1, 0, 1, 1]
    assert report["dice"] == {"0": 1, "2": 1, "3": 1}
    equal = json.loads(smmseg("evaluate", *files, "--json", "--pairing", "equal").out)
    assert equal["dice"] == {"0": 0, "2": 1, "3": 0}


def test_truths_of_every_kind_count_together(smmseg, save, stripes):
    save_mat("two.mat", stripes, stripes // 2)
    runs = "".join(f"0 {row} 0 35\n" for row in range(24))
    Path("one.seg").write_text(f"width 36\nheight 24\ndata\n{runs}")
    mask = save("mask.png", np.uint8(stripes > 1))
    run = smmseg("evaluate", save("r.png", stripes), "two.mat", "one.seg", "--mask", mask, "--json")
    report = json.loads(run.out)
    assert [each["truth"] for each in report["truths"]] == ["two.mat #1", "two.mat #2", "one.seg"]
    expected = evaluate(stripes, [stripes, stripes // 2, stripes * 0], mask=stripes > 1)
    assert report["pri"] == expected.pri < 1


def test_a_truth_with_a_flipped_axis_is_the_same_truth(smmseg, save, stripes):
    volume, flip = np.dstack([stripes] * 4), np.diag([2.0, -2, 2, 1])
    flip[1, 3] = 70
    files = save("a.nii.gz", volume), save("b.nii.gz", volume[:, ::-1], flip)
    assert json.loads(smmseg("evaluate", *files, "--json").out)["vi"] == 0


def test_transform_files_get_a_table_of_err(smmseg, noisy):
    assert smmseg("register", noisy("a.png"), noisy("b.png"), "--transforms-only").code in (0, 1)
    found = json.loads(Path("smmseg-out/transforms.json").read_text())["images"]
    true = [{"path": image["path"], "matrix": image["matrix"]} for image in found]
    true[1]["matrix"][0][2] += 5
    Path("truth.json").write_text(json.dumps({"images": true}))
    shown = smmseg("evaluate", "smmseg-out/transforms.json", "truth.json").out
    assert shown.splitlines()[1].split()[:3] == ["b.png", "5.0000", "yes"]
    assert "1 of 1 failed" in shown
    assert smmseg("evaluate", "a.png", "truth.json").refused(".json")


def test_refusals(smmseg, save, stripes):
    result, other = save("out/a.png", stripes), save("truth/b.png", stripes[:5])
    assert smmseg("evaluate", result, other).refused("b.png", "another grid")
    assert smmseg("evaluate", result, "none.mat").refused("none.mat", "no such file")
    assert smmseg("evaluate", "out", "nowhere").refused("nowhere", "no such file")
    assert smmseg("evaluate", "out", "truth").refused("no label map is named like")
    assert smmseg("evaluate", result, result, "--json", "--csv").refused("not both")


def test_folders_are_pooled_and_nothing_is_dropped_silently(smmseg, save, stripes):
    for name in ("=a", "b", "broken", "alone"):
        save(f"out/{name}_labels.png", stripes)
    truths = {"=a": [stripes] * 3, "b": [stripes // 2], "spare": [stripes]}
    for name, maps in truths.items():
        save_mat(f"truth/{name}.mat", *maps)
    Path("truth/broken.mat").touch()
    run = smmseg("evaluate", "out", "truth", "--json")
    report = json.loads(run.out)
    expected = pooled(evaluate(stripes, truths[name]) for name in ("=a", "b"))
    assert run.code == 1
    assert (report["pri"], report["covering"]) == (expected.pri, expected.covering)
    assert report["unpaired_results"] == ["out/alone_labels.png"]
    assert report["unpaired_truths"] == ["truth/spare.mat"]
    assert all(name in run.err for name in ("alone_labels.png", "spare.mat", "broken.mat"))
    table = list(csv.DictReader(smmseg("evaluate", "out", "truth", "--csv").out.splitlines()))
    assert [row["result"] for row in table] == ["'=a_labels.png", "b_labels.png", "overall"]
    assert float(table[-1]["vi"]) == expected.vi


def test_a_scan_is_not_its_own_truth(smmseg, noisy, save, stripes):
    smmseg("segment", noisy("data/a.png"), "-k", 3)
    assert smmseg("evaluate", "smmseg-out", "data").code == 2
    save("data/a_truth.png", stripes)
    assert "a_truth.png: 1=1, 2=2, 3=3" in smmseg("evaluate", "smmseg-out", "data").out


def test_bsds500_layout(smmseg):
    truths = ["images/val/1.jpg", "groundTruth/val/1.mat", "groundTruth/val/11.mat", "Thumbs.db"]
    assert paired(["1_labels.png", "1_overlay.png"], truths) == {"1_labels.png": [truths[1]]}


def test_bsds300_layout_follows_the_gray_setting(smmseg):
    truths = ["human/color/1103/7.seg", "human/color/1105/7.seg", "human/gray/1121/7.seg"]
    assert paired(["train/7_labels.png"], truths) == {"train/7_labels.png": truths[:2]}
    assert not pair(Path("out"), [Path()]).unpaired_truths
    report = json.loads((Path(__file__).parents[2] / "fixtures/format_1/a_report.json").read_text())
    report |= {"input": "7.jpg", "settings": {"gray": True}}
    Path("out/train/7_report.json").write_text(json.dumps(report))
    assert paired([], []) == {"train/7_labels.png": truths[2:]}


@pytest.mark.parametrize(("pattern", "kind"), [(None, "segTRI_ana"), ("*fill*", "segTRI_fill_ana")])
def test_ibsr_layout(smmseg, pattern, kind):
    kinds = "ana", "ana_strip", "ana_brainmask", "seg_ana", "segTRI_ana", "segTRI_fill_ana"
    truths = [f"IBSR_0{n}/IBSR_0{n}_{each}.nii.gz" for n in (1, 2) for each in kinds]
    result = "IBSR_01/IBSR_01_ana_strip_labels.nii.gz"
    assert paired([result], truths, pattern) == {result: [f"IBSR_01/IBSR_01_{kind}.nii.gz"]}


def test_ibsr_analyze_layout(smmseg):
    stems = "IBSR_01/images/analyze/IBSR_01_ana", "IBSR_01/segmentation/analyze/IBSR_01_segTRI_ana"
    truths = [f"{stem}.{end}" for stem in stems for end in ("hdr", "img")]
    result = f"{stems[0]}_labels.nii.gz"
    assert paired([result], truths) == {result: [f"{stems[1]}.hdr"]}


def test_subjects_with_one_file_name_pair_by_folder_and_never_by_chance(smmseg):
    results = [f"{folder}/t1_labels.nii.gz" for folder in "abc"]
    truths = [f"{folder}/t1_seg.nii.gz" for folder in "abd"]
    assert paired(results, truths) == {results[0]: truths[:1], results[1]: truths[1:2]}


def test_a_photo_is_not_scored_as_labels(smmseg, save, stripes):
    photo = np.random.default_rng(0).integers(0, 256, (*stripes.shape, 3), np.uint8)
    run = smmseg("evaluate", save("photo.png", photo), save("truth.png", stripes))
    assert run.refused("photo.png: not a label map", "colours")
