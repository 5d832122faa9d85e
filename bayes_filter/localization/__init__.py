"""Find a robot on a map from its laser scans, with a Bayes filter over x, y and heading."""

from bayes_filter.localization.localizer import Estimate, GridLocalizer
from bayes_filter.localization.map_file import load_map
from bayes_filter.localization.maps import OccupancyMap
from bayes_filter.localization.poses import Pose
from bayes_filter.localization.scans import Scan
from bayes_filter.localization.settings import Settings

__all__ = ["Estimate", "GridLocalizer", "OccupancyMap", "Pose", "Scan", "Settings", "load_map"]
