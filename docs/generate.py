"""Write the settings reference and the docs' pictures: `python -m docs.generate`."""

import json
from itertools import groupby
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from benchmarks.experiments.clusters import clusters
from benchmarks.tables import markdown
from smmseg import RegisterSettings, SegmentSettings, io, register, resample, segment
from smmseg.io.records.config import CONFIG_NAMES

DOCS = Path(__file__).parent
SAMPLES = DOCS.parent / "sample_data"

INTRODUCTION = """\
# Settings

<!-- Written by `make generated` from smmseg/settings. -->

Each setting is a flag (`--max-iterations`), a key in a YAML config (`max_iterations`) and a field
of `SegmentSettings` or `RegisterSettings`. Flags override the config, which overrides the defaults.
A config has a `segment:` and a `register:` section, and `--config` takes its path or the name of a
[built-in one](#built-in-configs). A report lists the settings that were used.
"""


def settings_reference() -> str:
    """Return the page that lists every setting and the built-in configs."""
    parts = [INTRODUCTION]
    for command, kind in (("segment", SegmentSettings), ("register", RegisterSettings)):
        parts.append(f"## {command}\n")
        for group, settings in groupby(kind.declared().values(), key=lambda each: each.group):
            rows = [
                [
                    f"`{s.name}`",
                    s.allowed,
                    json.dumps(s.default).strip('"').replace("null", "unset"),
                    s.help,
                ]
                for s in settings
            ]
            parts.append(markdown([group, "Values", "Default", "Meaning"], rows))
    parts.append("## Built-in configs\n")
    for name in CONFIG_NAMES:
        text = (DOCS.parent / "configs" / f"{name}.yaml").read_text(encoding="utf-8")
        parts.append(f"### {name}\n\n```yaml\n{text}```\n")
    return "\n".join(parts)


def draw_overview(path: Path) -> None:
    """Draw a sample before and after each job."""
    picture = io.read_image(SAMPLES / "shapes.png")
    labels = segment(picture, SegmentSettings(classes=3)).labels
    bands = [io.read_image(band) for band in sorted(SAMPLES.glob("bands/*.tif"))]
    transforms = register(bands, RegisterSettings(model="affine")).transforms
    aligned = [resample(b, t, bands[0].geometry) for b, t in zip(bands, transforms, strict=True)]
    panels = {
        "Blur, shading and noise": np.dstack([*picture.values] * 3),
        "smmseg segment": io.label_colours(3)[labels],
        "Three bands as RGB": np.dstack([band.values[0] for band in bands]),
        "smmseg register": np.dstack([band.values[0] for band in aligned]),
    }
    figure = Figure(figsize=(9, 2.5), layout="constrained")
    for axes, (title, pixels) in zip(figure.subplots(1, 4), panels.items(), strict=True):
        axes.imshow(pixels)
        axes.set_title(title)
        axes.set_axis_off()
    figure.savefig(path, dpi=100)


if __name__ == "__main__":
    (DOCS / "settings.md").write_text(settings_reference(), encoding="utf-8")
    draw_overview(DOCS / "overview.png")
    clusters(DOCS)
