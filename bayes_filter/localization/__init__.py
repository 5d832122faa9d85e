"""Find a robot on a map from its laser scans, with a Bayes filter over x, y and heading.

`localizer` decides when to track and when to search. The filter is in `hypotheses`, and rests on
`motion_model`, `sensor_model` and `grid_search`. `synchronizer` and `monitor` take in messages.
"""

from bayes_filter.localization.localizer import Estimate, GridLocalizer
from bayes_filter.localization.map import OccupancyMap, load_map
from bayes_filter.localization.poses import Pose
from bayes_filter.localization.sensor_model import Scan
from bayes_filter.localization.settings import Settings

__all__ = ["Estimate", "GridLocalizer", "OccupancyMap", "Pose", "Scan", "Settings", "load_map"]
