"""Pictures that the gate must stop, and the surroundings in which real images arrive. All are RGB uint8."""

import cv2
import numpy as np
from numpy.random import Generator

from ..geometry import largest_region, resize
from ..steps.surround import disc
from ..terms import Array
from .camera import blurred, caption, gibberish, smooth_noise, to_bytes, white_noise

SIDE_PX = 256


def in_colour(grey: Array) -> Array:
    return grey if grey.ndim == 3 else cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB)


def screenshot(random: Generator, pixels: Array) -> Array:
    """In a viewer's window or on a page: margins, bars and text."""
    height, width = pixels.shape[:2]
    top, bottom, left, right = (random.random(4) ** 1.5 * (0.25, 0.25, 0.5, 0.5) * max(height, width)).astype(int)
    shade = int(random.choice([0, 255, int(random.integers(256))], p=[0.45, 0.2, 0.35]))
    page = cv2.copyMakeBorder(pixels, top, bottom, left, right, cv2.BORDER_CONSTANT, value=(shade,) * 3)
    if random.random() < 0.5:
        page[: top // 2] = random.integers(256, size=3)
    if random.random() < 0.3:
        page[:, : left * 2 // 3] = random.integers(200)
    return caption(random, page, count=int(random.integers(14)))


def scanner_screen(random: Generator, pixels: Array) -> Array:
    """As a scanner shows it: smaller or twice side by side, among blocks of text, a grey ramp and a title bar."""
    if random.random() < 0.2:
        pixels = np.hstack([pixels, pixels[:, ::-1]])
    screen = np.zeros((480, 640, 3), np.uint8)
    width = int(random.integers(340, 620))
    height = min(420, round(width * len(pixels) / pixels.shape[1] * random.uniform(0.7, 1.1)))
    x, y = int(random.integers(640 - width)), int(random.integers(20, 480 - height))
    screen[y : y + height, x : x + width] = resize(pixels, width, height)
    if random.random() < 0.5:
        screen[: random.integers(20, 55)] = random.integers(20, 130, 3)
    for _ in range(random.integers(3)):
        top, left = int(random.integers(50, 300)), int(random.choice([4, 615]))
        tint = random.random(3) if random.random() < 0.5 else np.ones(3)
        screen[top : top + 110, left : left + 18] = np.linspace(255, 0, 110)[:, None, None] * tint
    size, thickness = random.uniform(0.4, 0.75), int(random.choice([1, 2]))
    for _ in range(random.integers(2, 7)):
        left, top = int(random.choice([5, 240, 480])), int(random.choice([16, 16, 420]))
        for line in range(random.integers(1, 4 if left == 240 else 8)):
            origin = left, top + round(line * size * 30)
            cv2.putText(screen, gibberish(random), origin, cv2.FONT_HERSHEY_SIMPLEX, size, (255,) * 3, thickness)
    return resize(screen, 400, 300)


def through_a_hole(random: Generator, pixels: Array) -> Array:
    """Cut to a disc or a fan on black, so that the shape alone never passes."""
    pixels = resize(pixels, SIDE_PX, SIDE_PX)
    hole = np.zeros((SIDE_PX, SIDE_PX), np.uint8)
    if random.random() < 0.35:
        cv2.ellipse(hole, (128, -20), (265, 265), 90, -33, 33, 1, cv2.FILLED)
    else:
        cv2.ellipse(hole, (128, 128), (int(random.integers(100, 128)), int(random.integers(85, 128))), 0, 0, 360, 1, -1)
        if random.random() < 0.5:
            pixels = to_bytes(pixels * np.array([1.1, 0.55, 0.25], np.float32))
    return cv2.copyTo(pixels, hole)


def pattern(random: Generator) -> Array:
    """A blank, noise, a gradient, clouds or plain shapes."""
    channels = int(random.choice([1, 3]))
    shape = (SIDE_PX, SIDE_PX, channels)
    values = np.zeros(shape, np.float32) + random.choice([0, 255, *random.integers(256, size=4)], channels)
    if random.random() < 0.4:
        clouds = smooth_noise(random, SIDE_PX, SIDE_PX, int(random.choice([2, 2, 5, 20])))
        values += clouds[..., None] * random.uniform(0, 60)
    if random.random() < 0.5:
        values += white_noise(random, shape) * random.uniform(0, 1) ** 2 * 90
    pixels = in_colour(to_bytes(values.astype(np.float32)))
    for _ in range(random.choice([0, 0, 1, 6])):
        x, y, radius = (int(each) for each in random.integers((60, 60, 10), (196, 196, 125)))
        cv2.circle(pixels, (x, y), radius, random.integers(256, size=3).tolist(), cv2.FILLED)
    return pixels


def like_mr(random: Generator, ct: Array) -> Array:
    """An abdominal CT picture with MR's contrast: bright fat, dark bone, and a coil's shading."""
    grey = blurred(ct[..., 0], 0.7)
    fat, organs = random.uniform(150, 255), random.uniform(40, 140, 2)
    values = np.interp(grey, (2, 10, 40, 95, 150, 200, 255), (0, fat, fat, 55, *organs, 35)).astype(np.float32)
    shading = np.exp(0.2 * smooth_noise(random, grey.shape[1], grey.shape[0], 3))
    return in_colour(to_bytes(blurred(values, 0.8) * shading + np.abs(white_noise(random, grey.shape)) * 5))


def like_fat_suppressed_mr(random: Generator, ct: Array) -> Array:
    """An abdominal CT picture as MR shows it after contrast: fat and organs much as on CT, but no bright bone."""
    grey = ct[..., 0]
    bone = cv2.morphologyEx((grey > 205).astype(np.uint8), cv2.MORPH_CLOSE, disc(11))
    values = blurred(grey, random.uniform(0.4, 1.0))
    marrow = random.uniform(25, 90) * (1 + 0.3 * smooth_noise(random, grey.shape[1], grey.shape[0], 40))
    values += (marrow - values) * blurred(cv2.dilate(bone, disc(3)), 0.8)
    body = largest_region(cv2.morphologyEx((grey > 6).astype(np.uint8), cv2.MORPH_OPEN, disc(5)))
    values = 255 * (values.clip(0) / 255) ** random.uniform(0.8, 1.5) + body * np.float32(random.uniform(0, 25))
    shading = np.exp(random.uniform(0.05, 0.3) * smooth_noise(random, grey.shape[1], grey.shape[0], 3))
    return in_colour(to_bytes(values * shading * body + np.abs(white_noise(random, grey.shape)) * 5))


def like_radiograph(random: Generator) -> Array:
    """Overlapping translucent shadows: a trunk or limb, often lungs and ribs, and long bones."""

    def layer(centre: tuple[float, float], axes: tuple[float, float], sigma_px: float, thickness: int = -1) -> Array:
        shape = (centre[0], centre[1]), (axes[0], axes[1]), random.uniform(-8, 8)
        return blurred(cv2.ellipse(np.zeros((SIDE_PX, SIDE_PX), np.uint8), shape, 1, thickness), sigma_px)

    width = random.uniform(70, 280)
    values = layer((128, 150), (width, 420), 6) * random.uniform(90, 190)
    values += layer((128, 128), (random.uniform(18, 40), 400), 2) * random.uniform(30, 80)
    if width > 170:
        for side in (-1, 1):
            lung = layer((128 + side * width * 0.22, 115), (width * 0.33, random.uniform(130, 190)), 5)
            values *= 1 - lung * random.uniform(0.4, 0.8)
            for y in range(50, 230, 22):
                values += layer((128 + side * width * 0.2, y), (width * 0.42, 55), 1.2, 6) * random.uniform(6, 20)
    values *= 1 + 0.05 * smooth_noise(random, SIDE_PX, SIDE_PX, 30)
    pixels = to_bytes(values.astype(np.float32) + 10)
    return in_colour(255 - pixels if random.random() < 0.15 else pixels)


def like_head_ct(random: Generator, picture: Array) -> Array:
    """Any faint texture inside a white ring of bone."""
    texture = resize(picture, SIDE_PX, SIDE_PX)[..., 0].astype(np.float32)
    values = random.uniform(70, 130) + (texture - texture.mean()) * random.uniform(0.1, 0.5)
    head = (128, 128), (random.uniform(130, 190), random.uniform(180, 235)), random.uniform(-15, 15)
    values *= cv2.ellipse(np.zeros_like(values), head, 1, cv2.FILLED)
    cv2.ellipse(values, head, 90, 16)
    return in_colour(to_bytes(blurred(cv2.ellipse(values, head, 255, int(random.integers(4, 12))), 0.7)))
