"""Every setting, declared once with its type, default, range and help.

Flags, config files, reports and the settings reference are all made from these declarations.
Nothing here imports NumPy, so that `--help` stays quick.
"""

from smmseg.settings.declaration import Setting, Settings
from smmseg.settings.registration import RegisterSettings
from smmseg.settings.segmentation import SegmentSettings

__all__ = ["RegisterSettings", "SegmentSettings", "Setting", "Settings"]
