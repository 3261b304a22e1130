"""Signs of burning in how a part of the scene changes. Each is 0 (absent) to 1 (plain).

A lamp, however it blinks or moves, shows nothing new: its picture is a mixture of its earlier
pictures, shifted. A flame or a plume never repeats itself. So both signs start from the part
of the newest crop that no such mixture explains.
"""

import cv2
import numpy as np

from minefire.alarms.history import Crops, Grey

_NEIGHBOURS = np.ones((3, 3), np.uint8)
_FEWEST_FRAMES = 4
DEBUG: dict[str, float] = {}


def ramp(value: float, low: float, high: float) -> float:
    return min(max((float(value) - low) / (high - low), 0.0), 1.0)


def flicker(crops: Crops) -> float:
    """Bright pixels that go up and down in one place, in shapes not seen before."""
    pixels = crops.pixels
    if len(pixels) < _FEWEST_FRAMES:
        return 0.0
    now, recent = pixels[-1], pixels[-7:]
    least = 4 + 2.5 * _noise(pixels) + 0.12 * _edges(now)
    novel = np.abs(_unexplained(now, [*pixels[:-1], _aligned(pixels[-2], now)])) > least
    # Something that passes raises a pixel and lowers it once, which is at most twice its range.
    travel = np.abs(np.diff(recent, axis=0)).sum(0)
    restless = travel > 1.5 * np.ptp(recent, axis=0) + 2 * least
    bright = recent.max(0) > max(now.mean(), 70)
    DEBUG.update(novel=novel.mean(), flick=np.mean(novel & restless & bright))
    return ramp(np.mean(novel & restless & bright), 0.01, 0.04)


def billowing(crops: Crops) -> float:
    """Soft change away from edges. People and vehicles change a picture at their outlines."""
    pixels = crops.pixels
    if len(pixels) < _FEWEST_FRAMES:
        return 0.0
    now, earlier = pixels[-1], pixels[crops.ages >= crops.ages[0] / 2]
    edges = np.maximum(_edges(now), _edges(earlier[-1]))
    change = np.abs(cv2.blur(_unexplained(now, list(earlier[::-1])), (3, 3)))
    solid = (np.abs(now - pixels[-3]) > 40) & (edges > 50)
    near_solid = cv2.dilate(solid.astype(np.uint8), _NEIGHBOURS, iterations=3) > 0
    soft = np.mean((change > 1.5 + _noise(pixels) + 0.15 * edges) & ~near_solid)
    DEBUG.update(soft=soft, solid=solid.mean())
    return ramp(soft, 0.015, 0.06) * ramp(soft / (solid.mean() + 1e-3), 1, 4)


def lamp_shape(crop: Grey) -> float:
    """Whether the brightest blob looks the same upside down, as a made light does and a flame does not."""
    smooth = cv2.blur(crop, (3, 3))
    excess = np.maximum(smooth - (0.6 * smooth.max() + 0.4 * smooth.mean()), 0)
    count, blobs = cv2.connectedComponents((excess > 0).astype(np.uint8))
    if count < 2:
        return 0.0
    blob = np.where(blobs == np.bincount(blobs.ravel(), excess.ravel()).argmax(), excess, 0)
    moments = cv2.moments(blob)
    turn = cv2.getRotationMatrix2D((moments["m10"] / moments["m00"], moments["m01"] / moments["m00"]), 180, 1)
    overlap = np.minimum(blob, cv2.warpAffine(blob, turn, blob.shape[::-1])).sum() / blob.sum()
    DEBUG.update(sym=overlap)
    return ramp(overlap, 0.86, 0.92)


def _unexplained(now: Grey, earlier: list[Grey]) -> Grey:
    """What is left of `now` after the best mixture of `earlier`, a slight shift and a change of light."""
    slopes = [cv2.Sobel(earlier[-1], cv2.CV_32F, *axis, scale=0.125) for axis in ((1, 0), (0, 1))]
    basis = np.array([*earlier, *slopes], np.float64).reshape(-1, now.size)
    basis -= basis.mean(1, keepdims=True)
    target = now.ravel() - now.mean()
    weights = np.linalg.solve(basis @ basis.T + 0.05 * now.size * np.eye(len(basis)), basis @ target)
    return np.asarray(target - weights @ basis, np.float32).reshape(now.shape)


def _aligned(before: Grey, now: Grey) -> Grey:
    """`before`, moved as a rigid body to where it best matches `now`."""
    reach = 6
    padded = cv2.copyMakeBorder(before, reach, reach, reach, reach, cv2.BORDER_REPLICATE)
    left, top = cv2.minMaxLoc(cv2.matchTemplate(padded, now, cv2.TM_SQDIFF))[2]
    return padded[top : top + now.shape[0], left : left + now.shape[1]]


def _edges(crop: Grey) -> Grey:
    """The range of levels around each pixel. Shake and compression cause change in proportion to it."""
    return cv2.morphologyEx(crop, cv2.MORPH_GRADIENT, _NEIGHBOURS)


def _noise(pixels: Grey) -> float:
    """The sensor's noise in grey levels, from the finest detail of the last change."""
    change = pixels[-1] - pixels[-2]
    fine = np.abs(change - cv2.blur(change, (3, 3))).ravel()
    return 1.5 * float(np.partition(fine, fine.size // 3)[fine.size // 3])
