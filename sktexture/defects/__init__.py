"""Surface defect detection, trained on defect-free images only."""

from ._detector import DefectDetector
from ._regions import Defect, find_anomalous_regions

__all__ = ["Defect", "DefectDetector", "find_anomalous_regions"]
