"""The files that are not images: reports, transforms, configs and ITK exports."""
