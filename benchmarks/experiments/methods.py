"""The settings that the experiments compare."""

from smmseg import RegisterSettings, SegmentSettings, load_config

PAPER = load_config("paper")


def segmenters(**common: object) -> dict[str, SegmentSettings]:
    """Return the paper's baselines, its literal method, and the default."""
    baselines = {name: PAPER.segment.updated({"method": name}) for name in ("gmm", "smm", "acap")}
    methods = baselines | {"literal": PAPER.segment, "default": SegmentSettings()}
    return {name: settings.updated(common) for name, settings in methods.items()}


def registrars(model: str) -> dict[str, RegisterSettings]:
    """Return the paper's baselines, its literal method, NMI after our search, and the default."""
    baselines = {name: PAPER.register.updated({"method": name}) for name in ("nmi", "gmm")}
    ours = {"search + nmi": RegisterSettings(method="nmi"), "default": RegisterSettings()}
    methods = baselines | {"literal": PAPER.register} | ours
    return {name: settings.updated({"model": model}) for name, settings in methods.items()}
