"""What other cameras, scanners and file formats do to a picture. All take and give uint8."""

import cv2
import numpy as np
from numpy.random import Generator

from ..geometry import resize
from ..terms import Array


def to_bytes(values: Array) -> Array:
    return cv2.addWeighted(values, 1, values, 0, 0, dtype=cv2.CV_8U)


def white_noise(random: Generator, shape: tuple[int, ...]) -> Array:
    """Noise of unit deviation. Uniform, which is several times faster to draw than normal."""
    return np.asarray(random.integers(-127, 128, shape, np.int8) * np.float32(1 / 73.6), np.float32)


def smooth_noise(random: Generator, width: int, height: int, cells: int) -> Array:
    """A slowly changing field of about unit deviation."""
    coarse = random.standard_normal((cells, cells), np.float32)
    return cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC)


def turn(
    random: Generator, width: int, height: int, *, degrees: float, zoom: tuple[float, float], stretch: float = 0
) -> Array:
    """A random 2 x 3 rotation, zoom and stretch about the picture's centre."""
    centre = np.array([width - 1, height - 1]) / 2
    linear = cv2.getRotationMatrix2D((0, 0), random.uniform(-degrees, degrees), random.uniform(*zoom))[:, :2]
    linear = np.diag(1 + random.uniform(-stretch, stretch, 2)) @ linear
    return np.column_stack([linear, centre - linear @ centre])


def warp(pixels: Array, matrix: Array, *, labels: bool = False) -> Array:
    return cv2.warpAffine(pixels, matrix, pixels.shape[1::-1], flags=cv2.INTER_NEAREST if labels else cv2.INTER_LINEAR)


def tone(random: Generator, pixels: Array, *, gain: tuple[float, float], gamma: float, tint: float = 0) -> Array:
    """Another exposure, tone curve and white balance."""
    channels = 1 if pixels.ndim == 2 else 3
    gains = random.uniform(*gain) * np.exp(random.uniform(-tint, tint, channels))
    gammas = np.exp(random.uniform(-gamma, gamma) + random.uniform(-tint, tint, channels) / 2)
    table = 255 * gains * np.linspace(0, 1, 256)[:, None, None] ** gammas
    return cv2.LUT(pixels, table.clip(0, 255).round().astype(np.uint8))


def degrade(random: Generator, pixels: Array, *, blur_px: float, noise: float, least_quality: int) -> Array:
    """Some of: softer or sharper optics, fewer pixels, sensor noise, JPEG."""
    height, width = pixels.shape[:2]
    choice = random.random()
    if choice < 0.2:
        pixels = cv2.GaussianBlur(pixels, (0, 0), random.uniform(0.4, blur_px))
    elif choice < 0.45:
        amount = random.uniform(0.3, 1.3)
        pixels = cv2.addWeighted(pixels, 1 + amount, cv2.GaussianBlur(pixels, (5, 5), 1.1), -amount, 0)
    elif choice < 0.55:
        share = random.uniform(0.65, 0.9)
        pixels = resize(resize(pixels, round(width * share), round(height * share)), width, height)
    if random.random() < 0.35:
        grain = white_noise(random, pixels.shape) * (pixels > 2)
        pixels = cv2.addWeighted(pixels, 1, grain, random.uniform(0.2, 1) * noise, 0, dtype=cv2.CV_8U)
    if random.random() < 0.3:
        _, encoded = cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, int(random.integers(least_quality, 96))])
        pixels = np.asarray(cv2.imdecode(encoded, cv2.IMREAD_UNCHANGED))
    return pixels


def gibberish(random: Generator) -> str:
    return "".join(random.choice(list("ABCDEHILMRSTW0123456789:+./ "), random.integers(1, 12)))


def caption(random: Generator, pixels: Array, *, count: int, anywhere: bool = False) -> Array:
    """Burned-in text, in the corners unless it may be anywhere."""
    pixels = pixels.copy()
    height, width = pixels.shape[:2]
    for _ in range(count):
        text = gibberish(random)
        x, y = random.random(2) if anywhere else random.choice([0.01, 0.8], 2) + random.uniform(0, (0.05, 0.19))
        colour = (255, 255, 255) if random.random() < 0.7 else (255, 230, 40)
        size = random.uniform(0.3, 0.55) * width / 512
        cv2.putText(pixels, text, (int(x * width), int(y * height)), cv2.FONT_HERSHEY_SIMPLEX, size, colour)
    return pixels


def deform(
    random: Generator, layers: tuple[Array, Array], *, centre: tuple[float, float], radius_px: float, swell: float
) -> tuple[Array, Array]:
    """Another anatomy: bend pixels and their labels alike, and enlarge what lies around a point by `swell`."""
    pixels, labels = layers
    height, width = labels.shape
    x, y = np.meshgrid(*(((np.arange(64) + 0.5) * side / 64 - 0.5).astype(np.float32) for side in (width, height)))
    pull = (1 - 1 / swell) * np.exp(-((x - centre[0]) ** 2 + (y - centre[1]) ** 2) / (2 * radius_px**2))
    maps = []
    for axis, (grid, middle) in enumerate(zip((x, y), centre, strict=True)):
        shift = smooth_noise(random, 64, 64, 5) * width / 110 - (grid - middle) * pull
        whole = np.arange((width, height)[axis], dtype=np.float32)
        maps.append(cv2.resize(shift.astype(np.float32), (width, height)) + (whole[:, None] if axis else whole))
    return cv2.remap(pixels, maps[0], maps[1], cv2.INTER_LINEAR), cv2.remap(labels, maps[0], maps[1], cv2.INTER_NEAREST)


def blurred(values: Array, sigma_px: float) -> Array:
    return cv2.GaussianBlur(values.astype(np.float32, copy=False), (0, 0), sigma_px)
