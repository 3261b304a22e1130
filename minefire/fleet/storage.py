"""Where collected alarms are stored in a workspace. An alarm is trained on or is a gate clip, never both."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from minefire.core.detections import Detection
from minefire.core.files import write_atomically
from minefire.core.images import encode_jpeg
from minefire.data.frame_store import FrameStore
from minefire.data.settings import CLIPS, FLEET_REVIEW, FLEET_SOURCE
from minefire.video.reader import read_frames

FRAMES_PER_CLIP = 7


def sample_clip(clip: bytes) -> list[bytes]:
    """A few frames spread over the clip. A clip that does not play is an error."""
    with TemporaryDirectory() as scratch:
        (path := Path(scratch) / "clip.mp4").write_bytes(clip)
        frames = [encode_jpeg(pixels) for _, pixels in read_frames(path, fps=2)]
    count = min(len(frames), FRAMES_PER_CLIP)
    return [frames[(index + 1) * len(frames) // count - 1] for index in range(count)]


class SampleStorage:
    """The workspace's folders for training frames, drafts to review and gate clips."""

    def __init__(self, workspace: Path, classes: Sequence[str]) -> None:
        self._training = FrameStore(workspace / FLEET_SOURCE, classes)
        self._review = FrameStore(workspace / FLEET_REVIEW, classes)
        self._clips = workspace / CLIPS

    def add_negatives(self, scene: str, frames: Sequence[bytes]) -> None:
        with self._training as store:
            for index, jpeg in enumerate(frames):
                name = f"{scene}-{index}"
                store.add(name, jpeg, scene, [], confirmed=True, train_only=True, false_alarm=True)

    def add_false_alarm(self, scene: str, clip: bytes) -> None:
        """The detector learns from some of its frames, and the verifier and the thresholds from the clip."""
        self.add_negatives(scene, sample_clip(clip))
        self.add_clip(scene, "train/calm", clip)

    def add_draft(self, scene: str, snapshot: bytes, detections: Sequence[Detection]) -> None:
        with self._review as store:
            store.add(scene, snapshot, scene, detections, confirmed=False)

    def add_clip(self, scene: str, kind: str, clip: bytes) -> None:
        write_atomically(self._clips / kind / f"{scene}.mp4", clip)

    def import_review(self, scene: str) -> bool:
        """Trains on a fire once a person has confirmed its boxes. Tells whether anything changed."""
        reviewed, imported = (
            store.folder / "labels" / f"{scene}.txt" for store in (self._review, self._training)
        )
        if not reviewed.exists() or (imported.exists() and imported.read_bytes() == reviewed.read_bytes()):
            return False
        self._remove_clips(scene)
        with self._training as store:
            snapshot = (self._review.folder / "images" / f"{scene}.jpg").read_bytes()
            store.add(scene, snapshot, scene, None, confirmed=False, train_only=True)
        write_atomically(imported, reviewed.read_bytes())
        return True

    def is_reviewed(self, scene: str) -> bool:
        return self._review.is_confirmed(scene)

    def withdraw(self, scene: str) -> None:
        """Labels that a person wrote stay in the review folder."""
        self._remove_clips(scene)
        names = [scene, *(f"{scene}-{index}" for index in range(FRAMES_PER_CLIP + 1))]
        for frames in (self._training,) if self.is_reviewed(scene) else (self._training, self._review):
            if any((frames.folder / "images" / f"{name}.jpg").exists() for name in names):
                with frames as store:
                    for name in names:
                        store.remove(name)

    def _remove_clips(self, scene: str) -> None:
        for kind in ("fire", "calm"):
            (self._clips / kind / f"{scene}.mp4").unlink(missing_ok=True)
