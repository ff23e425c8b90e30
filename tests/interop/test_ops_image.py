"""Image ops against stock."""

import functools
import itertools
import struct
import zlib

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from op_compare import graph, op, sample

ALIGNMENTS = [{}, {"align_corners": True}, {"half_pixel_centers": True}]
SIZES = [[1, 1], [5, 7], [3, 4], [11, 2], [16, 23]]


def picture(height, width, channels, dtype=np.uint8):
    """Smooth, with a little noise."""
    y, x, c = np.ogrid[:height, :width, :channels]
    wave = 0.45 + 0.4 * np.sin(y / 5 + c) * np.cos(x / 7)
    noise = sample(np.float32, height, width, channels, low=0, high=0.1)
    return ((wave + noise) * np.iinfo(dtype).max).astype(dtype)


@functools.cache
def encoded(op_name, channels, dtype=np.uint8, **attrs):
    with tf.Graph().as_default(), tf.Session() as session:
        image = picture(37, 50, channels, dtype)
        return session.run(getattr(tf.raw_ops, op_name)(image=image, **attrs))


def jpeg(channels=3, **attrs):
    return encoded("EncodeJpeg", channels, **attrs)


def png(channels=3, dtype=np.uint8):
    return encoded("EncodePng", channels, dtype)


def handmade_png(width, height, depth, color_type, rows, interlace=0, **chunks):
    header = struct.pack(">IIBBBBB", width, height, depth, color_type, 0, 0, interlace)
    data = zlib.compress(b"".join(b"\0" + row for row in rows))
    parts = [b"\x89PNG\r\n\x1a\n"]
    for name, body in {"IHDR": header, **chunks, "IDAT": data, "IEND": b""}.items():
        named = name.encode() + body
        parts.append(struct.pack(">I", len(body)) + named + struct.pack(">I", zlib.crc32(named)))
    return b"".join(parts)


def test_decode_png(compare):
    palette = bytes(range(0, 240, 20))
    files = [png(c, t) for c in (1, 2, 3, 4) for t in (np.uint8, np.uint16)]
    files += [
        handmade_png(4, 2, 2, 3, [b"\x1b", b"\xe4"], PLTE=palette),
        handmade_png(4, 2, 2, 3, [b"\x1b", b"\xe4"], PLTE=palette, tRNS=b"\0\x80"),
        handmade_png(8, 2, 1, 0, [b"\x1b", b"\xe4"]),
        handmade_png(2, 1, 8, 0, [b"\1\2"], tRNS=b"\0\1"),
        handmade_png(2, 2, 8, 0, [b"\1", b"\2", b"\3\4"], interlace=1),
    ]
    compare(
        graph(
            f"file {i} as {channels} channels of {dtype.name}",
            lambda feed, file=file, channels=channels, dtype=dtype: tf.raw_ops.DecodePng(
                contents=feed(file), channels=channels, dtype=dtype
            ),
        )
        for i, file in enumerate(files)
        for channels in (0, 1, 3, 4)
        for dtype in (tf.uint8, tf.uint16)
        # Stock's opaque alpha is all but transparent for an image of fewer than 8 bits.
        if channels < 4 or file[24] >= 8 or b"tRNS" in file
    )


def test_decode_jpeg(compare):
    files = [jpeg(1), jpeg(), jpeg(progressive=True), jpeg(chroma_downsampling=False)]
    options = [{}, {"channels": 1}, {"channels": 3}, {"ratio": 2}, {"ratio": 8}]
    options += [{"fancy_upscaling": False}, {"dct_method": "INTEGER_ACCURATE"}]
    windows = [[0, 0, 37, 50], [5, 19, 20, 13], [36, 49, 1, 1], [17, 0, 3, 50]]
    compare(op("DecodeJpeg", contents=file, **attrs) for file in files for attrs in options)
    compare(op("DecodeAndCropJpeg", contents=f, crop_window=w) for f in files for w in windows)
    compare(
        op("ExtractJpegShape", contents=file, output_type=dtype)
        for file in files
        for dtype in (tf.int32, tf.int64)
    )


def test_any_decoder_reads_either_format(compare):
    compare([op("DecodeJpeg", contents=png()), op("DecodePng", contents=jpeg())])
    compare(
        op("DecodeImage", contents=file, dtype=dtype, channels=channels)
        for file in (jpeg(), png(), png(4, np.uint16))
        for dtype in (tf.uint8, tf.uint16, tf.float32)
        for channels in (0, 1)
    )


def test_bad_images(compare):
    frame = jpeg().index(b"\xff\xc0") + 5
    huge_jpeg = jpeg()[:frame] + b"\xff\x00\xff\x00" + jpeg()[frame + 4 :]
    files = [b"", b"text", [png()], png()[:20], png()[:200], jpeg()[:30], jpeg()[:-300], huge_jpeg]
    files += [handmade_png(side, side, 8, 2, [b"abc"]) for side in (0, 3, 900_000)]
    windows = [[0, 0, 0, 1], [-1, 0, 1, 1], [30, 0, 8, 1], [0, 1, 1, 50], [1, 2, 3]]
    cases = [op("DecodeImage", contents=file) for file in files]
    cases += [op("DecodeAndCropJpeg", contents=jpeg(), crop_window=window) for window in windows]
    cases += [
        op("DecodeAndCropJpeg", contents=png(), crop_window=[0, 0, 1, 1]),
        op("DecodeJpeg", contents=jpeg(), channels=4),
        op("DecodeJpeg", contents=jpeg(), dct_method="other"),
        op("DecodeJpeg", contents=jpeg(), ratio=3),
        op("DecodePng", contents=png(), channels=2),
        op("ExtractJpegShape", contents=png()),
    ]
    compare(case.failing() for case in cases)


def test_a_truncated_jpeg_may_be_accepted(compare):
    with tf.Graph().as_default(), compare.session() as session:
        whole, partial, recovered = session.run(
            [
                tf.io.decode_jpeg(jpeg()),
                tf.io.decode_jpeg(jpeg()[:-100], acceptable_fraction=0.3),
                tf.io.decode_jpeg(jpeg()[:-100], try_recover_truncated=True),
            ]
        )
    np.testing.assert_array_equal(partial[:12], whole[:12])
    np.testing.assert_array_equal(recovered[:12], whole[:12])
    assert not partial[-1].any() and recovered.shape == whole.shape


@pytest.mark.parametrize("kind", ["jpeg", "progressive", "png"])
def test_damaged_images_decode_or_are_refused(compare, kind):
    file = png() if kind == "png" else jpeg(progressive=kind == "progressive")
    random = np.random.default_rng(0)
    refused = 0
    with tf.Graph().as_default(), compare.session() as session:
        contents = tf.placeholder(tf.string)
        decoders = [
            tf.io.decode_jpeg(contents, try_recover_truncated=True),
            tf.io.decode_and_crop_jpeg(contents, [20, 9, 9, 9]),
        ]
        for trial in range(200):
            damaged = np.frombuffer(file, np.uint8).copy()
            damaged[random.integers(8, len(file), 2)] = random.integers(0, 256, 2)
            end = random.integers(8, len(file)) if trial % 3 == 0 else None
            try:
                image = session.run(decoders[trial % 2], {contents: damaged[:end].tobytes()})
                assert image.ndim == 3
            except tf.errors.InvalidArgumentError:
                refused += 1
    assert refused > 10


def test_encode(compare):
    def round_trip(image, **attrs):
        def build(feed):
            files = tf.reshape(tf.raw_ops.EncodePng(image=feed(image), **attrs), [-1])
            return tf.size(files), tf.io.decode_png(files[-1], dtype=image.dtype)

        return graph(f"EncodePng {image.dtype}{image.shape} {attrs}", build)

    rgb = picture(20, 31, 3)
    options = [{}, {"quality": 10}, {"progressive": True}, {"optimize_size": True}]
    options += [{"chroma_downsampling": False}, {"xmp_metadata": "<x/>"}]
    options += [{"density_unit": "cm", "x_density": 7, "y_density": 9}]
    compare(op("EncodeJpeg", image=i, **attrs) for i in (rgb, rgb[..., :1]) for attrs in options)
    compare(op("EncodeJpegVariableQuality", images=rgb, quality=q) for q in (0, 50, 100))
    compare(round_trip(picture(9, 5, c, t)) for c in (1, 2, 3, 4) for t in (np.uint8, np.uint16))
    compare([round_trip(rgb, compression=0), round_trip(np.stack([rgb, ~rgb]))])
    compare(
        case.failing()
        for case in [
            op("EncodePng", image=rgb[0]),
            op("EncodePng", image=picture(2, 2, 5)),
            op("EncodePng", image=rgb, compression=10),
            op("EncodeJpeg", image=rgb[0]),
            op("EncodeJpeg", image=rgb, format="grayscale"),
            op("EncodeJpeg", image=rgb, quality=101),
            op("EncodeJpegVariableQuality", images=rgb, quality=-1),
        ]
    )


@pytest.mark.parametrize("method", ["Bilinear", "Bicubic", "NearestNeighbor", "Area"])
def test_resize(compare, method):
    name = "Resize" + method
    images = sample(np.float32, 2, 5, 7, 3)
    alignments = ALIGNMENTS[:2] if method == "Area" else ALIGNMENTS
    cases = [op(name, images=images, size=size, **a) for size in SIZES for a in alignments]
    cases += [
        op(name, images=sample(dtype, 1, 4, 3, 2), size=[6, 5])
        for dtype in (np.uint8, np.int8, np.int32, np.int64, np.float16, np.float64)
    ]
    cases += [op(name, images=images[:0], size=[2, 2])]
    cases += [op(name, images=images, size=size).failing() for size in ([0, 1], [1], [[1, 2]])]
    cases += [op(name, images=bad, size=[2, 2]).failing() for bad in (images[0], images[:, :0])]
    tolerance = {"Bilinear": 1e-6, "NearestNeighbor": 0}.get(method, 1e-5)
    compare(cases, rtol=tolerance, atol=tolerance)


def test_resize_gradients(compare):
    original = sample(np.float32, 2, 5, 7, 3)
    cases = []
    for size, alignment in itertools.product(SIZES, ALIGNMENTS):
        grads = sample(np.float32, 2, *size, 3)
        cases += [
            op("ResizeBilinearGrad", grads=grads, original_image=original, **alignment),
            op("ResizeBicubicGrad", grads=grads, original_image=original, **alignment),
            op("ResizeNearestNeighborGrad", grads=grads, size=[5, 7], **alignment),
        ]
    cases += [
        op("ResizeBilinearGrad", grads=grads, original_image=original.astype(np.float64)),
        op("ResizeBilinearGrad", grads=grads, original_image=original[0]).failing(),
        op("ResizeNearestNeighborGrad", grads=grads.astype(np.int32), size=[5, 7]),
        op("ResizeNearestNeighborGrad", grads=grads, size=[5, 0]).failing(),
    ]
    compare(cases, rtol=1e-5, atol=2e-5)


def test_colors(compare):
    rgb = sample(np.float32, 2, 4, 5, 3, low=0, high=1)
    rgb[0, 0, :3] = [[0, 0, 0], [0.5, 0.5, 0.5], [1, 1, 0]]
    cases = [
        op(name, images=images)
        for name in ("RGBToHSV", "HSVToRGB")
        for images in (rgb, rgb.astype(np.float64), rgb[0, 0, 2], rgb[:0])
    ]
    for amount in (-0.7, 0.0, 0.3, 1.0, 2.5):
        cases += [
            op("AdjustHue", images=rgb, delta=amount),
            op("AdjustSaturation", images=rgb, scale=amount),
            op("AdjustContrastv2", images=rgb, contrast_factor=amount),
            op("AdjustContrastv2", images=rgb[0, ..., :2], contrast_factor=amount),
        ]
    cases += [
        op("RGBToHSV", images=rgb[..., :2]).failing(),
        op("HSVToRGB", images=rgb[..., :2]).failing(),
        op("HSVToRGB", images=0.5).failing(),
        op("AdjustHue", images=rgb[0, 0], delta=0.1).failing(),
        op("AdjustSaturation", images=rgb, scale=[1.0]).failing(),
        op("AdjustContrastv2", images=rgb[0, 0], contrast_factor=1.0).failing(),
    ]
    compare(cases, rtol=1e-5, atol=1e-5)
