"""GIF, BMP and WAV files against stock."""

import struct

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from op_compare import op, sample
from test_ops_image import jpeg, png

PALETTE = bytes(range(128)) * 3


def gif_frame(pixels, left=0, top=0, transparent=None, interlaced=False, palette=b""):
    """With 128 colors each code is a byte, as long as the table of codes is cleared often."""
    height, width = pixels.shape
    if interlaced:
        pixels = np.concatenate([pixels[0::8], pixels[4::8], pixels[2::4], pixels[1::2]])
    codes = pixels.astype(np.uint8).tobytes()
    runs = [b"\x80" + codes[i : i + 100] for i in range(0, len(codes), 100)] + [b"\x81"]
    control = b"" if transparent is None else b"!\xf9\4\1\0\0%c\0" % transparent
    flags = 0x40 * interlaced + 0x86 * bool(palette)
    header = struct.pack("<cHHHHB", b",", left, top, width, height, flags)
    return control + header + palette + b"\7" + b"".join(bytes([len(r)]) + r for r in runs) + b"\0"


def gif(*frames):
    return b"GIF89a" + struct.pack("<HHBBB", 9, 20, 0x86, 0, 0) + PALETTE + b"".join(frames) + b";"


def colors(*shape, high=128, seed=0):
    return sample(np.uint8, *shape, low=0, high=high, seed=seed)


def bmp(pixels, top_down=False, palette=b""):
    height, width, channels = pixels.shape
    rows = b"".join(row.tobytes() + bytes(-row.size % 4) for row in pixels)
    start = 54 + len(palette)
    sizes = (start + len(rows), start, 40, width, -height if top_down else height, 1, 8 * channels)
    return b"BM" + struct.pack("<I4xIIiiHH24x", *sizes) + palette + rows


def wav(samples, before=b"", after=b"", bits=16):
    channels = samples.shape[1]
    layout = struct.pack("<IHHIIHH", 16, 1, channels, 8000, 16000 * channels, 2 * channels, bits)
    data = b"data" + struct.pack("<I", samples.nbytes) + samples.tobytes()
    body = b"WAVEfmt " + layout + before + data + after
    return b"RIFF" + struct.pack("<I", len(body)) + body


STILL = gif(gif_frame(colors(20, 9)))
ANIMATION = gif(
    gif_frame(colors(5, 4, high=3), left=2, top=1, transparent=1),
    b"!\xfe\5hello\0",
    gif_frame(colors(20, 9), interlaced=True, palette=PALETTE[::-1]),
    gif_frame(colors(20, 9, high=3), transparent=2),
    gif_frame(colors(6, 6), left=5, top=17),
)
BITMAP = bmp(colors(4, 5, 3))
SOUND = wav(sample(np.int16, 11, 2, low=-32768, high=32768))


def test_decode_gif(compare):
    cases = [op("DecodeGif", contents=file) for file in (STILL, ANIMATION, jpeg(1), png(4))]
    cases += [op(name, contents=STILL) for name in ("DecodePng", "DecodeJpeg")]
    cases += [
        op("DecodeImage", contents=ANIMATION, dtype=dtype, expand_animations=expands)
        for dtype in (tf.uint8, tf.uint16, tf.float32)
        for expands in (False, True)
    ]
    compare(cases)


def test_decode_bmp(compare):
    files = [bmp(colors(4, 5, c), top_down) for c in (1, 3, 4) for top_down in (False, True)]
    compare(op("DecodeBmp", contents=file, channels=c) for file in files for c in (0, 3, 4))
    compare(op("DecodeImage", contents=BITMAP, dtype=t) for t in (tf.uint8, tf.uint16, tf.float32))


def test_a_bmp_has_the_colors_of_its_palette_and_may_end_in_padding(compare):
    indices, palette = colors(3, 5, 1, high=7), colors(7, 4)
    file = bmp(indices, top_down=True, palette=palette.tobytes()) + b"\0\0"
    image = compare.alone(op("DecodeBmp", contents=file, channels=3))
    np.testing.assert_array_equal(image, palette[indices[..., 0], 2::-1])


def test_wav(compare):
    mono = sample(np.int16, 5, 1, low=-99, high=99)
    files = [SOUND, wav(mono), wav(mono[:0]), wav(mono, b"LIST\2\0\0\0ab", b"cue \0\0\0\0")]
    options = [{}, {"desired_channels": 1, "desired_samples": 3}]
    options += [{"desired_channels": 3, "desired_samples": 20}]
    compare(op("DecodeWav", contents=file, **attrs) for file in files for attrs in options)
    compare(
        op("EncodeWav", audio=sample(np.float32, *shape, low=-1.2, high=1.2), sample_rate=44100)
        for shape in [(50, 1), (7, 3), (0, 2)]
    )


def test_bad_files(compare):
    mono = np.zeros((4, 1), np.int16)
    cases = [op("DecodeGif", contents=file) for file in (STILL[:9], STILL[:-40], gif(), BITMAP)]
    cases += [op("DecodeBmp", contents=file) for file in (BITMAP[:20], BITMAP[:-5], STILL, png())]
    cases += [op("DecodeWav", contents=f) for f in (b"", SOUND[:30], SOUND[:-4], [SOUND], STILL)]
    cases += [
        op("DecodePng", contents=ANIMATION),
        op("DecodePng", contents=BITMAP),
        op("DecodeImage", contents=STILL, channels=1),
        op("DecodeImage", contents=BITMAP, channels=1),
        op("DecodeAndCropJpeg", contents=STILL, crop_window=[0, 0, 1, 1]),
        op("DecodeWav", contents=wav(mono, bits=8)),
        op("EncodeWav", audio=[1.0], sample_rate=1),
        op("EncodeWav", audio=[[1.0]], sample_rate=0),
        op("EncodeWav", audio=[[1.0]], sample_rate=[1]),
    ]
    compare(case.failing() for case in cases)


def test_a_small_gif_cannot_claim_a_huge_frame(compare):
    size = struct.pack("<HH", 9, 20)
    at = STILL.rindex(b",\0\0\0\0" + size) + 5
    error = compare.alone(op("DecodeGif", contents=STILL[:at] + b"\xff" * 4 + STILL[at + 4 :]))
    assert "too few bytes" in error.message


@pytest.mark.parametrize("file", [ANIMATION, BITMAP, SOUND], ids=["gif", "bmp", "wav"])
def test_damaged_files_decode_or_are_refused(compare, file):
    random = np.random.default_rng(0)
    refused = 0
    with tf.Graph().as_default(), compare.session() as session:
        contents = tf.placeholder(tf.string)
        decode = tf.raw_ops.DecodeWav if file is SOUND else tf.raw_ops.DecodeImage
        decoded = decode(contents=contents)
        for _ in range(150):
            damaged = np.frombuffer(file, np.uint8).copy()
            damaged[random.integers(4, len(file), 3)] = random.integers(0, 256, 3)
            try:
                session.run(decoded, {contents: damaged.tobytes()})
            except tf.errors.InvalidArgumentError:
                refused += 1
    assert 5 < refused < 150
