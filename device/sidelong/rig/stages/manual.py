"""A camera that the operator moves by hand."""

from sidelong.rig.stages.stage import Pose


class ManualStage:
    def __init__(self) -> None:
        self.wanted_deg: float | None = None  # the angle that the operator is asked to set
        self._angle_deg = 0.0

    def confirm(self, angle_deg: float) -> bool:
        """Accepts only the requested angle, so that a key pressed twice cannot also confirm the next stop."""
        if self.wanted_deg != angle_deg:
            return False
        self._angle_deg, self.wanted_deg = angle_deg, None
        return True

    def home(self) -> None:
        pass

    def start(self, angle_deg: float) -> None:
        self.wanted_deg = angle_deg

    def pose(self) -> Pose:
        return Pose(moving=self.wanted_deg is not None, angle_deg=self._angle_deg, homed=True)

    def stop(self) -> None:
        self.wanted_deg = None

    def close(self) -> None:
        pass
