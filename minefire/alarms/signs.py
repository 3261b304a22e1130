"""Signs of burning in how a part of the scene changes. Each is 0 (absent) to 1 (plain).

A lamp, however it blinks or moves, shows nothing new: its picture is a mixture of its earlier
pictures, shifted. A flame or a plume never repeats itself. So both signs start from the part
of the newest crop that no such mixture explains.
"""

import cv2
import numpy as np

from minefire.alarms.history import Crops, Grey

_NEIGHBOURS = np.ones((3, 3), np.uint8)
_GLOW_REACH = 10  # In a crop's pixels


def ramp(value: float, low: float, high: float) -> float:
    return min(max((float(value) - low) / (high - low), 0.0), 1.0)


def flicker(crops: Crops) -> float:
    """Bright pixels of a flame's colour that go up and down in one place, in shapes not seen before."""
    pixels = crops.pixels
    now, recent = pixels[-1], pixels[-8:]
    least = 2 + 0.025 * now.mean() + 2.5 * _noise(pixels) + 0.12 * _edges(now)
    novel = np.abs(_unexplained(now, [*pixels[:-1], _aligned(pixels[-2], now)])) > least + 0.3 * recent.std(0)
    # Something that passes raises a pixel and lowers it once, which is at most twice its range.
    travel = np.abs(np.diff(recent, axis=0)).sum(0)
    restless = travel > min(len(recent) / 4, 2) * np.ptp(recent, axis=0) + least
    share = np.mean(novel & restless & _near(_flame_coloured(crops), 1))
    return ramp(share, 0.004, 0.028)


def shape_change(crops: Crops) -> float:
    """How much more of the flame-coloured pixels is new than of those around them.

    A distant flame is too blurred for `flicker`, which asks for large changes away from edges.
    """
    now, flame = crops.pixels[-1], _near(_flame_coloured(crops), 1)
    squares = _unexplained(now, [*crops.pixels[:-1], _aligned(crops.pixels[-2], now)]) ** 2
    inside, outside = (np.sqrt(squares[part].sum() / max(part.sum(), 1)) for part in (flame, ~flame))
    return ramp(inside - outside, 0.5, 2)  # Grey levels


def billowing(crops: Crops) -> float:
    """Soft change that goes on, away from edges. People and vehicles change a picture at their outlines."""
    pixels = _same_exposure(crops.pixels)
    now, earlier = pixels[-1], pixels[: (len(pixels) + 1) // 2]
    least = 1.2 + 0.008 * now + _noise(pixels) + 0.12 * np.maximum(_edges(now), _edges(earlier[-1]))
    novel = np.abs(cv2.blur(_unexplained(now, list(earlier)), (3, 3))) > least
    moments = pixels[np.linspace(0, len(pixels) - 1, 4).astype(int)]
    ongoing = sum(np.abs(cv2.blur(change, (3, 3))) > least for change in np.diff(moments, axis=0)) >= 2
    lamp = ongoing & _lamp_coloured(crops)
    solid = _solid(pixels) | lamp
    soft = np.mean(novel & ongoing & ~_near(solid, 2) & ~_near(lamp, _GLOW_REACH))
    return ramp(soft, 0.01, 0.05) * ramp(soft / (solid.mean() + 1e-3), 0.5, 2)


def _solid(pixels: Grey) -> Grey:
    """Outlines that have jumped from one frame to the next, or are sharp and have crept."""
    brightest = pixels.max()
    jumped = _edges(np.abs(np.diff(pixels, axis=0)).max(0)) > np.clip(0.3 * brightest, 20, 52)
    sharp = np.clip(0.6 * brightest, 35, 100)
    return jumped | ((_edges(pixels[-1]) > sharp) & (np.ptp(pixels, axis=0) > 0.3 * sharp))


def _lamp_coloured(crops: Crops) -> Grey:
    """The glow of a moving lamp is as soft as smoke, so the lamp counts as a solid body."""
    blue, _, red = cv2.split(crops.colour)
    return (red > 235) & (blue < 200)


def _flame_coloured(crops: Crops) -> Grey:
    """Warm or burnt out. A camera in night mode shows no colour, so there any bright pixel will do."""
    blue, green, red = cv2.split(crops.colour.astype(np.float32))
    bright = red > max(1.1 * red.mean(), 50)
    if np.abs(red - blue).max() < 8:
        return bright
    return (bright & (red > 1.2 * blue) & (red >= green)) | (red > 230)


def _near(mask: Grey, reach: int) -> Grey:
    return cv2.dilate(mask.astype(np.uint8), _NEIGHBOURS, iterations=reach) > 0


def _same_exposure(pixels: Grey) -> Grey:
    """Scales each crop to the newest, by the gain that suits most of its pixels."""
    sample = pixels.reshape(len(pixels), -1)[:, ::7] + 4
    gains = np.sort(sample[-1] / sample, axis=1)[:, sample.shape[1] // 2]
    return (pixels + 4) * gains[:, None, None] - 4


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
