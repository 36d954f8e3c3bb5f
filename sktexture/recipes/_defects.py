"""The preconfigured defect detector."""

from ..defects import DefectDetector


def make_defect_detector(*, false_alarm_rate: float = 0.01) -> DefectDetector:
    """Create the default defect detector, which is trained on images of good parts only.

    Parameters
    ----------
    false_alarm_rate : float, default=0.01
        The target fraction of good images that are predicted defective.

    Returns
    -------
    DefectDetector
    """
    return DefectDetector(false_alarm_rate=false_alarm_rate)
