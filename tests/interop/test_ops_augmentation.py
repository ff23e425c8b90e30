"""Cropping and warping images, and the boxes of object detection, against stock."""

import itertools

import numpy as np
import tensorflow.compat.v1 as tf

from op_compare import graph, op, sample, steps

BOOLS = (False, True)
IMAGES = sample(np.float32, 2, 7, 9, 3, low=0, high=255)
BOXES = np.float32([[0.1, 0.2, 0.8, 0.9], [0.9, 1, 0.05, 0], [-0.3, 0.3, 1.2, 1.4], [0, 0, 1, 1]])
OWNERS = [1, 0, 1, 1]


def test_scale_and_translate(compare):
    kernels = "lanczos1 lanczos3 lanczos5 gaussian box triangle keyscubic mitchellcubic".split()
    motions = [([16, 20], [2.3, 2.2], [0.0, 0.0]), ([4, 5], [0.45, 0.6], [1.23, -0.71])]
    cases = []
    for kernel, antialias, (size, scale, shift) in itertools.product(kernels, BOOLS, motions):
        both = {"scale": scale, "translation": shift, "kernel_type": kernel, "antialias": antialias}
        grads = sample(np.float32, 2, *size, 3)
        cases.append(op("ScaleAndTranslate", images=IMAGES, size=size, **both))
        cases.append(op("ScaleAndTranslateGrad", grads=grads, original_image=IMAGES, **both))
    good = {"images": IMAGES, "size": [3, 3], "scale": [0.5, 0.5], "translation": [0.0, 0.0]}
    cases.append(op("ScaleAndTranslate", **good | {"images": IMAGES.astype(np.uint8)}))
    bad = [{"scale": [0.0, 1.0]}, {"size": [0, 3]}, {"images": IMAGES[0]}, {"kernel_type": "x"}]
    cases += [op("ScaleAndTranslate", **good | change).failing() for change in bad]
    compare(cases, rtol=1e-4, atol=1e-3)


def test_crop_and_resize(compare):
    boxes = {"boxes": BOXES, "box_ind": OWNERS}
    cases = []
    for size in [5, 4], [1, 1], [1, 12]:
        grads = sample(np.float32, 4, *size, 3)
        cases.append(op("CropAndResizeGradBoxes", grads=grads, image=IMAGES, **boxes))
        for method, dtype in [("bilinear", np.float32), ("nearest", np.float64)]:
            forward = {"image": IMAGES.astype(dtype), "crop_size": size, "extrapolation_value": -7}
            backward = {"grads": grads, "image_size": IMAGES.shape, "T": dtype}
            cases.append(op("CropAndResize", **forward, **boxes, method=method))
            cases.append(op("CropAndResizeGradImage", **backward, **boxes, method=method))
    good = {"image": IMAGES.astype(np.uint8), "crop_size": [2, 3], **boxes}
    cases += [op("CropAndResize", **good | c) for c in ({}, {"boxes": BOXES[:0], "box_ind": []})]
    bad = [{"box_ind": [0, 0, 2, 0]}, {"box_ind": [0]}, {"boxes": BOXES[:, :3]}]
    bad += [{"boxes": BOXES * np.nan}, {"crop_size": [0, 1]}, {"image": IMAGES[:, :0]}]
    cases += [op("CropAndResize", **good | change).failing() for change in bad]
    compare(cases, rtol=1e-4, atol=1e-2)


def test_projective_transform(compare):
    turn = [0.81, -0.57, 3.13, 0.57, 0.81, -2.21, 0, 0]
    far = [3.07, 0.21, -31.3, -0.13, -4.19, 17.1, 0.011, 0.023]
    good = {"images": IMAGES, "transforms": [turn, far], "output_shape": [8, 13]}
    good |= {"interpolation": "BILINEAR"}

    def case(**change):
        return op("ImageProjectiveTransformV3", **good | {"fill_value": 9.5} | change)

    cases = [
        case(interpolation=interpolation, fill_mode=fill)
        for interpolation in ("NEAREST", "BILINEAR")
        for fill in ("CONSTANT", "NEAREST", "REFLECT", "WRAP")
    ]
    # Halves of pixels, so that no rounding decides an integer.
    shift = [[1, 0, -1.5, 0, 1, 0.5, 0, 0]]
    cases += [
        case(images=IMAGES.astype(dtype), transforms=shift, interpolation=interpolation)
        for dtype in (np.uint8, np.int64, np.float16, np.float64)
        for interpolation in ("NEAREST", "BILINEAR")
    ]
    cases += [case(transforms=[[1, 0, 0, 0, 1, 0, -0.5, 0]]), case(images=IMAGES[:, :0])]
    cases.append(op("ImageProjectiveTransformV2", **good))
    bad = [{"images": IMAGES[0]}, {"transforms": [turn] * 3}, {"output_shape": [0, 1]}]
    compare(cases + [case(**change).failing() for change in bad], rtol=1e-4, atol=1e-2)


def test_extract_glimpse(compare):
    attrs = {"input": IMAGES, "size": [3, 4], "uniform_noise": False, "noise": "zero"}
    cases = [
        op(name, offsets=offsets, centered=centered, normalized=normalized, **attrs)
        for name in ("ExtractGlimpse", "ExtractGlimpseV2")
        for centered, normalized in itertools.product(BOOLS, BOOLS)
        for offsets in ([[0.3, 0.4], [-0.9, 0.95]], [[2, -3], [50, 1]])
    ]
    compare([*cases, op("ExtractGlimpse", offsets=[[0, 0]], **attrs).failing()])


def test_a_glimpse_has_noise_within_the_images_range_where_it_juts_out(compare):
    image = sample(np.float32, 1, 4, 4, 2, low=10, high=20)
    place = {"input": image, "size": [9, 9], "offsets": [[0, 0]], "centered": False}
    for noise in "uniform", "gaussian":
        case = op("ExtractGlimpseV2", **place, uniform_noise=False, noise=noise)
        glimpse = compare.alone(case)
        np.testing.assert_array_equal(glimpse[:, :4, :4], image)
        assert image.min() <= glimpse.min() and glimpse.max() <= image.max()
        assert glimpse[:, 4:].std() > 1


def test_draw_bounding_boxes(compare):
    boxes = np.sort(sample(np.float32, 2, 12, 2, 2, low=-0.3, high=1.3), axis=2).reshape(2, 12, 4)
    boxes[0, :2] = [[0.9, 0.9, 0.1, 0.1], [2, 2, 3, 3]]
    images = [sample(np.float32, 2, 17, 23, channels) for channels in (1, 3, 4)]
    cases = [op("DrawBoundingBoxes", images=each, boxes=boxes) for each in images]
    cases += [
        op("DrawBoundingBoxesV2", images=each, boxes=boxes, colors=sample(np.float32, count, 4))
        for each in images
        for count in (0, 5)
    ]
    cases += [
        op("DrawBoundingBoxes", images=images[0][0], boxes=boxes).failing(),
        op("DrawBoundingBoxes", images=images[0], boxes=boxes[:1]).failing(),
        op("DrawBoundingBoxesV2", images=images[1], boxes=boxes, colors=[[1.0]]).failing(),
    ]
    compare(cases)


def test_a_seed_gives_stocks_distorted_boxes(compare):
    good = {"image_size": [480, 641, 3], "bounding_boxes": BOXES[None, :1]}
    good |= {"min_object_covered": 0.4}
    changes = [
        {},
        {"image_size": np.int16([7, 300, 3]), "aspect_ratio_range": [0.5, 9]},
        {"image_size": np.uint8([200, 9, 3]), "area_range": [0.01, 0.1]},
        {"min_object_covered": 1.0, "max_attempts": 3},
        {"bounding_boxes": BOXES[None, :0], "use_image_if_no_bounding_boxes": True},
    ]
    stateless = "StatelessSampleDistortedBoundingBox"
    compare(op(stateless, **good | c, seed=[seed, 5]) for c in changes for seed in range(15))

    def build(feed):
        names = ["SampleDistortedBoundingBox", "SampleDistortedBoundingBoxV2"]
        return [[getattr(tf.raw_ops, name)(**good, seed=3, seed2=4) for name in names]] * 4

    bad = [{"image_size": [1, 2]}, {"image_size": [-1, 2, 3]}, {"min_object_covered": -1.0}]
    bad += [{"bounding_boxes": BOXES[None]}, {"bounding_boxes": BOXES[None, :0]}]
    bad += [{"area_range": [0.5, 2]}, {"max_attempts": 0}]
    compare(steps("stateful", build))
    compare(op(stateless, **good | change, seed=[1, 2]).failing() for change in bad)


def test_non_max_suppression(compare):
    boxes, scores = sample(np.float32, 60, 4), sample(np.float32, 60).round(1)
    first = {"boxes": boxes, "scores": scores, "max_output_size": 50, "iou_threshold": 0.2}
    third = first | {"score_threshold": -1.5}
    fifth = third | {"soft_nms_sigma": 0.0}
    halves = {key: np.float16(third[key]) for key in third if key != "max_output_size"}
    cases = [op("NonMaxSuppression", **first), op("NonMaxSuppressionV2", **first)]
    changes = [{}, halves, {"max_output_size": 3}, {"max_output_size": 0}]
    changes += [{"boxes": boxes[:0], "scores": scores[:0]}]
    cases += [op("NonMaxSuppressionV3", **third | change) for change in changes]
    for pads in BOOLS:
        cases.append(op("NonMaxSuppressionV4", **third, pad_to_max_output_size=pads))
        cases.append(op("NonMaxSuppressionV5", **fifth, pad_to_max_output_size=pads))
    soft = {"scores": np.abs(scores), "score_threshold": 0.5, "soft_nms_sigma": 0.3}
    cases.append(op("NonMaxSuppressionV5", **fifth | soft))
    overlaps = {"overlaps": sample(np.float32, 60, 60), "scores": scores, "max_output_size": 9}
    cases.append(
        op("NonMaxSuppressionWithOverlaps", **overlaps, overlap_threshold=3, score_threshold=0)
    )
    bad = [{"boxes": boxes[:, :3]}, {"scores": scores[:5]}, {"iou_threshold": 1.5}]
    bad += [{"max_output_size": -1}, {"max_output_size": [1]}, {"soft_nms_sigma": -1.0}]
    compare(cases + [op("NonMaxSuppressionV5", **fifth | c).failing() for c in bad], rtol=1e-5)


def test_combined_non_max_suppression(compare):
    good = {"boxes": sample(np.float32, 2, 20, 3, 4, low=-0.2, high=1.2)}
    good |= {"scores": sample(np.float32, 2, 20, 3, low=0, high=1), "iou_threshold": 0.3}
    good |= {"max_output_size_per_class": 4, "max_total_size": 15, "score_threshold": 0.2}
    changes = [{}, {"pad_per_class": True}, {"clip_boxes": False}, {"max_total_size": 5}]
    changes += [{"boxes": good["boxes"][:, :, :1]}]
    bad = [{"boxes": good["boxes"][:, :, :2]}, {"scores": good["scores"][:1]}]
    bad += [{"max_total_size": 0}, {"max_output_size_per_class": 0}]
    compare(op("CombinedNonMaxSuppression", **good | change) for change in changes)
    compare(op("CombinedNonMaxSuppression", **good | change).failing() for change in bad)


def test_the_public_augmentations(compare):
    def build(feed):
        images = tf.ensure_shape(feed(IMAGES), IMAGES.shape)
        outputs = [
            tf.compat.v2.image.resize(images, [4, 5], antialias=True),
            tf.compat.v2.image.resize(images, [9, 15], "lanczos3"),
            tf.image.crop_and_resize(images, BOXES, OWNERS, [3, 3]),
        ]
        return outputs, [tf.gradients(tf.square(output / 255), images) for output in outputs]

    compare(graph("resize and crop", build), rtol=1e-4, atol=1e-3)
