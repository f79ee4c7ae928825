"""JPEGs whose end is missing: only the marker, or part of the picture."""

import io
import re

import numpy as np
from PIL import Image

START, END = b"\xff\xd8\xff", b"\xff\xd9"
# A progressive JPEG that ends early is blurred, not grey. This is the header of the scan that
# brings the last bit of the finest detail of its first channel.
LAST_SCAN = re.compile(rb"\xff\xda\x00\x08\x01[\x00\x01CR]..\x3f[\x00\x10]", re.DOTALL)
GREYS = (127, 128)
FILLER = bytes(range(1, 255)) * 8


def lacks_end(content: bytes) -> bool:
    return content.startswith(START) and not content.endswith(END)


def with_end(content: bytes) -> bytes:
    return content.rstrip(b"\0") + END  # a broken download may be padded with zeros


def has_grey_foot(image: Image.Image) -> bool:
    """libjpeg paints flat mid-grey where a file's data ran out. A grey card can look the same."""
    corner = np.array(image.getpixel((0, image.height - 1)), ndmin=1)
    if corner[0] not in GREYS:  # this settles nearly every photo
        return False
    last_row = np.asarray(image.crop((0, image.height - 1, image.width, image.height)))
    return bool(np.isin(last_row, GREYS).all())


def received_part(image: Image.Image, content: bytes) -> Image.Image:
    """Of a picture with a grey foot: all of it if the file is whole, or else the rest."""
    # Only a decoder that is still waiting for data paints something from what follows.
    data = content.removesuffix(END)
    if _sketch(with_end(data) if lacks_end(content) else content) == _sketch(data + FILLER + END):
        return image
    height = image.height
    while height and has_grey_foot(image.crop((0, height - 1, image.width, height))):
        height -= 1
    if height < image.height / 2:
        raise ValueError(f"cut short: {1 - height / image.height:.0%} of the picture is missing")
    return image.crop((0, 0, image.width, height))


def _sketch(content: bytes) -> bytes:
    image = Image.open(io.BytesIO(content), formats=["JPEG"])
    image.draft(None, (max(1, image.width // 8), max(1, image.height // 8)))
    return image.tobytes()
