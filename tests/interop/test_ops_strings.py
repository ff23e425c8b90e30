"""The kernels of lib/kernels/strings, against stock's."""

import base64
import itertools
import random
import unicodedata

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from op_compare import graph, node, op, sample

raw = tf.raw_ops
UNITS = ("BYTE", "UTF8_CHAR")
UTFS = ("UTF-8", "UTF-16-BE", "UTF-32-BE")
POLICIES = ("strict", "replace", "ignore")


def texts(values):
    return np.array(values, object)


def longs(values):
    return np.array(values, np.int64)


def failing(*cases):
    return [case.failing() for case in cases]


def noise(lengths, alphabet=range(256)):
    choose = random.Random(0).choices
    return texts([bytes(choose(alphabet, k=length)) for length in lengths])


NOTHING = texts([])
WORDS = texts([["", "a", "naïve"], ["Hello, World", " \t padded\n", "日本語😀x"]])
CUBE = texts([str(i) if i % 5 else "" for i in range(24)]).reshape(2, 3, 4)


def test_formatting(compare):
    numbers = np.array([0, -1.5, 1e10, 1 / 3, np.inf, np.nan], np.float32)
    styles = [
        {},
        {"precision": 2, "width": 9, "fill": "0"},
        {"scientific": True},
        {"shortest": True},
    ]
    shown = ["a\n", ["b", "c"], 0.1, True, sample(np.int32, 7, 2, 9)]
    shown += [sample(np.float32, *shape) for shape in ([0], [2, 0], [2, 3])]
    compare(
        [
            *(
                op("AsString", input=x, **s)
                for x in (numbers, sample(np.complex64, 2))
                for s in styles
            ),
            *(
                op("AsString", input=sample(t, 4))
                for t in (np.int8, np.uint64, bool, np.float16, tf.string)
            ),
            *(op("AsString", input=[-1, 20], width=4, fill=fill) for fill in " +-0"),
            op("AsString", input=["a", "bcdef"], width=3),
            *(
                op("StringFormat", inputs=[x], template="<%s>", summarize=n)
                for x in shown
                for n in (-1, 1, 3)
            ),
            *failing(op("AsString", input=1, precision=2), op("AsString", input=1, fill="n")),
        ]
    )


def test_numbers_are_parsed_as_stock_does(compare):
    spellings = ["", " ", "\t1\n", "+1", "- 1", "+-1", "-0", "-1", "010", "1e3", "1.", ".5", "1,0"]
    spellings += ["0x10", "-Infinity", "NaN", "1e400", "1e-400", "1f", "1\0", "0" * 40 + "1"]
    spellings += [str(2**n + d) for n in (31, 32, 63, 64) for d in (-1, 0)]
    types = (tf.float32, tf.float64, tf.int32, tf.int64, tf.uint32, tf.uint64)
    compare(
        op("StringToNumber", string_tensor=texts([["7", text]]), out_type=t).maybe_failing()
        for text in spellings
        for t in types
    )


def test_hashes_equal_stock_for_every_length(compare):
    every_length = noise([*range(330), 1023, 1024, 1025, 100_000])
    compare(
        case
        for text in (every_length, WORDS, NOTHING)
        for n in (1, 1000, 2**63 - 1)
        for case in (
            op("StringToHashBucket", string_tensor=text, num_buckets=n),
            op("StringToHashBucketFast", input=text, num_buckets=n),
            op("StringToHashBucketStrong", input=text, num_buckets=n, key=[-3, 2**62 + 1]),
        )
    )
    data = [every_length, WORDS, WORDS[:, :1], NOTHING, sample(bool, 3), sample(np.int8, 2, 0)]
    data += [sample(t, 3, 5, 7) for t in (np.float32, np.int16, np.complex128)]
    compare(
        [
            *(op("Fingerprint", data=x, method="farmhash64") for x in data),
            *failing(
                op("StringToHashBucketStrong", input=WORDS, num_buckets=3, key=[1]),
                op("Fingerprint", data=1, method="farmhash64"),
                op("Fingerprint", data=[1], method="md5"),
                op("Fingerprint", data=[1], method=["farmhash64"]),
            ),
        ]
    )


def test_the_fused_hash_of_integers(compare):
    def fused(ids):
        name = "_TensorToHashBucketFast"
        return graph(f"{name}({ids})", lambda feed: node(name, feed(ids), num_buckets=1009))

    types = (np.int8, np.int16, np.int32, np.int64)
    compare(fused(np.array([[0, -1], [np.iinfo(t).min, np.iinfo(t).max]], t)) for t in types)


def test_regular_expressions(compare):
    patterns = ["", "a", ".*", r"\pL+", r"(\w)(\w)", r"\s*", "^.|.$", "(?i)hello.*"]
    compare(
        [
            *(
                op(name, input=WORDS, pattern=pattern)
                for name in ("RegexFullMatch", "StaticRegexFullMatch")
                for pattern in patterns
            ),
            *(
                op(name, input=WORDS, pattern=pattern, rewrite=rewrite, replace_global=everywhere)
                for name in ("RegexReplace", "StaticRegexReplace")
                for pattern in patterns
                for rewrite, everywhere in (("", True), (r"<\0\\>", True), (r"\2\1", False))
            ),
            op("RegexReplace", input=NOTHING, pattern="a", rewrite="b"),
            *failing(
                op("RegexFullMatch", input=WORDS, pattern="["),
                op("RegexFullMatch", input=WORDS, pattern=["a"]),
                op("StaticRegexFullMatch", input=WORDS, pattern="(a"),
                op("RegexReplace", input=WORDS, pattern="a", rewrite=["b"]),
                op("StaticRegexReplace", input=WORDS, pattern="*", rewrite="b"),
            ),
        ]
    )


def test_a_fed_pattern_may_change_between_steps(compare):
    with tf.Graph().as_default(), compare.session() as session:
        pattern = tf.placeholder(tf.string)
        matches = raw.RegexFullMatch(input="a", pattern=pattern)
        assert [session.run(matches, {pattern: p}) for p in "aaba"] == [True, True, False, True]


def test_splitting(compare):
    lines = noise([0, 1, 2, 3, 5, 8] * 8, b"ab, ;\t")
    compare(
        [
            *(
                op("StringSplit", input=lines, delimiter=marks, skip_empty=skip)
                for marks in ("", ",", ",; ")
                for skip in (True, False)
            ),
            *(
                op("StringSplitV2", input=lines, sep=mark, maxsplit=limit)
                for mark in ("", ",", "ab", ",,")
                for limit in (-1, 0, 1, 2)
            ),
            op("StringSplit", input=NOTHING, delimiter=","),
            op("StringSplitV2", input=NOTHING, sep=","),
            *failing(
                op("StringSplit", input=WORDS, delimiter=","),
                op("StringSplitV2", input="a", sep=","),
                op("StringSplitV2", input=["a"], sep=[","]),
            ),
        ]
    )


def test_joining(compare):
    def by_segment(inputs, ids, count):
        return op(
            "UnsortedSegmentJoin", inputs=inputs, segment_ids=ids, num_segments=count, separator=":"
        )

    orders = [axes for n in range(4) for axes in itertools.permutations((0, 1, -1), n)]
    compare(
        [
            op("StringJoin", inputs=["a", ["b", "c"], "d"], separator=", "),
            op("StringJoin", inputs=[NOTHING, "a"]),
            *(
                op(
                    "ReduceJoin",
                    inputs=cube,
                    reduction_indices=np.array(axes, np.int32),
                    separator="--",
                    keep_dims=len(axes) == 2,
                )
                for axes in orders
                for cube in (CUBE, CUBE[:, :0])
            ),
            op("ReduceJoin", inputs=WORDS, reduction_indices=1),
            by_segment(CUBE, [1, 1], 3),
            by_segment(CUBE, longs([[0, 2, 0], [2, 2, 0]]), np.int64(3)),
            by_segment(NOTHING, longs([]), 2),
            *failing(
                op("StringJoin", inputs=[["a"], ["b", "c"]]),
                op("ReduceJoin", inputs=CUBE, reduction_indices=3),
                op("ReduceJoin", inputs=CUBE, reduction_indices=[0, -3]),
                by_segment(CUBE, [0, 3], 3),
                by_segment(CUBE, [0, -1], 3),
                by_segment(CUBE, [0], 3),
                by_segment(CUBE, 0, 3),
                by_segment(CUBE, [0, 0], -1),
                by_segment(CUBE, [0, 0], [3]),
                by_segment(["a"], [[0]], 3),
            ),
        ]
    )


def test_substrings(compare):
    compare(
        [
            *(op("StringLength", input=WORDS, unit=unit) for unit in UNITS),
            op("StringStrip", input=WORDS),
            op("StringStrip", input=texts([b"\v\f\ra\0 ", b"\xa0", b" "])),
            *(
                op("Substr", input=texts("é😀x"), pos=pos, len=length, unit=unit).maybe_failing()
                for unit in UNITS
                for pos in (-8, -7, -4, -3, -1, 0, 2, 3, 4, 7, 8)
                for length in (-1, 0, 2, 100)
            ),
            op("Substr", input=WORDS[1], pos=longs([[0], [-2]]), len=longs([[3], [1]])),
            op("Substr", input=WORDS[1], pos=[0, 1, 2], len=[1, 2, 3], unit="UTF8_CHAR"),
            op("Substr", input="abc", pos=[0, 1], len=[1, 2]),
            op("Substr", input=NOTHING, pos=9, len=1),
            *failing(
                op("Substr", input=WORDS, pos=[0, 0], len=[1, 1]),
                op("Substr", input=WORDS, pos=0, len=[1]),
            ),
        ]
    )


def test_ngrams(compare):
    def ngrams(splits, widths=(2,), pad_width=0, preserve=False, data=tuple("abcdefg")):
        return op(
            "StringNGrams",
            data=texts(data),
            data_splits=splits,
            separator="|",
            ngram_widths=list(widths),
            left_pad="<",
            right_pad=">>",
            pad_width=pad_width,
            preserve_short_sequences=preserve,
        )

    compare(
        [
            *(
                ngrams(longs([0, 4, 4, 5, 7]), widths, pad_width, preserve)
                for widths in ([1], [2], [3, 1], [6])
                for pad_width in (-1, 0, 1, 4)
                for preserve in (False, True)
            ),
            ngrams([0, 7], [], 1, True),
            ngrams([0, 0, 0], [3], -1, data=[]),
            ngrams(longs([]), data=[]),
            *failing(
                *(ngrams(splits) for splits in ([1, 7], [0, 8], [0, 5, 3, 7], [0, 6])),
                ngrams([0, 7], [0]),
                ngrams([0, 7], [], -1, True),
            ),
        ]
    )


def test_case(compare):
    # The letters of an old Unicode, on which all versions of ICU and utf8proc agree.
    letters = [
        c for c in map(chr, range(1, 0x11000)) if unicodedata.ucd_3_2_0.category(c)[0] != "C"
    ]
    letters = texts([c for c in letters if c not in "ƛɤ"])  # These got their capitals late.
    words = texts(["ΟΔΟΣ ΣΑΣ. Σ aΣ'b a'Σ", "İstanbul Straße", b"A\xffB\xe2\x82"])
    compare(
        [
            *(
                op(name, input=text, encoding=encoding)
                for name in ("StringLower", "StringUpper")
                for text in (WORDS, letters, words)
                for encoding in ("", "utf-8")
            ),
            op("StringLower", input=WORDS, encoding="latin1").failing(),
            op("StringUpper", input=WORDS, encoding="UTF-8").failing(),
        ]
    )


def test_base64(compare):
    data = noise(range(9))
    padded = [base64.urlsafe_b64encode(each) for each in data]
    wrong = ["Y", "YQ=", "Y Q", "YQ\n", "YQ==YQ==", "+/+/", "====", "YQ..", "Y===", "YQ=a"]
    compare(
        [
            *(op("EncodeBase64", input=data, pad=pad) for pad in (False, True)),
            op("DecodeBase64", input=texts([padded, [each.rstrip(b"=") for each in padded]])),
            op("DecodeBase64", input=["YR", "YWJ"]),
            *(op("DecodeBase64", input=texts(text)).failing() for text in wrong),
        ]
    )


def test_decoding_unicode(compare):
    edges = bytes.fromhex("00 10 11 1f 61 80 8f 90 9f a0 bf c1 c2 d8 dc e0 ed ef f0 f4 f5")
    garbage = noise(list(range(12)) * 40, edges)
    built_in = [*UTFS, "utf8", "UTF-16", "UTF-16-LE", "UTF-32", "UTF-32LE", "US-ASCII", "latin1"]
    encoded = [(e, "a\n€😀") for e in ("utf-16", "utf-32", "utf-16-le", "gb18030")]
    encoded += [
        ("shift_jis", "a\\術グ"),
        ("big5", "a術"),
        ("euc_kr", "한a"),
        ("windows-1252", "é€"),
    ]
    compare(
        [
            *(op("UnicodeDecodeWithOffsets", input=garbage, input_encoding=e) for e in built_in),
            *(
                op("UnicodeDecodeWithOffsets", input=texts([text.encode(e)]), input_encoding=e)
                for e, text in encoded
            ),
            *(
                op(
                    name,
                    input=text,
                    input_encoding="UTF-8",
                    errors=errors,
                    replacement_char=ord("?"),
                    replace_control_characters=controls,
                    **more,
                ).maybe_failing()
                for name, more in (
                    ("UnicodeDecode", {"Tsplits": tf.int32}),
                    *(("UnicodeTranscode", {"output_encoding": e}) for e in UTFS),
                )
                for text in (WORDS, garbage[:24])
                for errors in POLICIES
                for controls in (False, True)
            ),
            op("UnicodeDecode", input=NOTHING, input_encoding="UTF-8"),
            *failing(
                op("UnicodeDecode", input=WORDS, input_encoding="invalid"),
                op("UnicodeDecode", input=WORDS, input_encoding=""),
                op("UnicodeDecode", input=WORDS, input_encoding="UTF-8", replacement_char=-1),
            ),
        ]
    )


def test_encoding_unicode(compare):
    def encode(codes, splits, **attrs):
        attrs.setdefault("output_encoding", "UTF-8")
        return op("UnicodeEncode", input_values=codes, input_splits=splits, **attrs)

    valid = [0, 0x7F, 0x80, 0x7FF, 0x800, 0xFFFD, 0x10000, 0x10FFFD]
    invalid = [-1, 0xD800, 0xFDD0, 0xFFFE, 0x10FFFF, 0x110000]
    compare(
        [
            *(encode(valid, longs([0, 3, 3, 8]), output_encoding=e, errors="strict") for e in UTFS),
            *(
                encode(invalid, [0, 6], output_encoding=e, errors=errors, replacement_char=0x1F600)
                for e in UTFS
                for errors in ("replace", "ignore")
            ),
            *failing(
                *(encode([code], [0, 1], errors="strict") for code in invalid),
                *(encode(valid, splits) for splits in ([1, 8], [0, 9], [0, 5, 4, 8], longs([]))),
                encode([valid], [0, 8]),
            ),
        ]
    )


def test_scripts(compare):
    assigned = [c for c in range(0, 0x20000, 3) if unicodedata.category(chr(c)) != "Cn"]
    compare([op("UnicodeScript", input=c) for c in (assigned, [[-1, 0x110000], [0x378, 0xD800]])])


def sparse_feature(rows, dtype):
    """The indices, values and shape of a batch with these values in its rows."""
    indices = [[i, j] for i, row in enumerate(rows) for j in range(len(row))]
    values = np.array([value for row in rows for value in row], dtype)
    return longs(indices).reshape(-1, 2), values, longs([len(rows), 3])


TAGS = sparse_feature([["a", "bb"], [], ["c"], ["d", "", "e" * 70]], object)
IDS = sparse_feature([[1, -2, 2**40], [4], [], [5, 6]], np.int64)
NO_TAGS = sparse_feature([[]] * 4, object)
UNORDERED = (longs([[0, 0], [2, 0], [1, 0], [3, 0]]), texts(list("wxyz")), longs([4, 1]))
DENSE_TAGS = CUBE.reshape(4, 6)[:, :2]
DENSE_IDS = sample(np.int64, 4, 3, low=-(2**40), high=2**40)
FEATURES = [
    ([TAGS], []),
    ([TAGS, IDS, TAGS], []),
    ([IDS], [DENSE_TAGS]),
    ([], [DENSE_IDS, DENSE_TAGS]),
    ([TAGS, NO_TAGS], []),
    ([TAGS], [DENSE_TAGS[:, :0]]),
    ([UNORDERED, TAGS], []),
]
WRONG_FEATURES = [
    ([TAGS], [DENSE_TAGS[:3]]),
    ([TAGS, (*IDS[:2], longs([5, 3]))], []),
    ([(TAGS[0][:, 0], *TAGS[1:])], []),
    ([(TAGS[0], TAGS[1][None], TAGS[2])], []),
    ([(*TAGS[:2], longs([4, 3, 1]))], []),
    ([], [DENSE_TAGS[0]]),
]


def sparse_cross(name, sparse, dense, **more):
    indices, values, shapes = ([parts[i] for parts in sparse] for i in range(3))
    return op(name, indices=indices, values=values, shapes=shapes, dense_inputs=dense, **more)


def test_sparse_crosses(compare):
    def first_version(sparse, dense, out_type=tf.int64, num_buckets=0, internal_type=tf.int64):
        attrs = {"out_type": out_type, "internal_type": internal_type, "num_buckets": num_buckets}
        attrs |= {"hashed_output": out_type == tf.int64, "hash_key": 0xDECAFCAFFE}
        return sparse_cross("SparseCross", sparse, dense, **attrs)

    def salted(sparse, dense, strong=False, num_buckets=0, salt=(137, -173)):
        options = {"strong_hash": strong, "num_buckets": num_buckets, "salt": longs(salt)}
        return sparse_cross("SparseCrossHashed", sparse, dense, **options)

    def versions(sparse, dense):
        yield first_version(sparse, dense)
        yield first_version(sparse, dense, num_buckets=101)
        yield first_version(sparse, dense, tf.string)
        yield sparse_cross("SparseCrossV2", sparse, dense, sep="+")
        yield salted(sparse, dense)
        if not any(x.dtype == np.int64 for x in dense):  # Stock takes those for addresses.
            yield salted(sparse, dense, True, 1000)

    compare(
        [
            *(case for features in FEATURES for case in versions(*features)),
            first_version([TAGS], [DENSE_TAGS], tf.string, internal_type=tf.string),
            *failing(
                *(case for features in WRONG_FEATURES for case in versions(*features)),
                first_version([IDS], [], tf.string, internal_type=tf.string),
                sparse_cross("SparseCrossV2", [TAGS], [], sep=["+"]),
                salted([TAGS], [], salt=[1]),
            ),
        ]
    )


def test_ragged_crosses(compare):
    def cross(ragged, sparse, dense, out=tf.string, splits=tf.int64, order=None):
        letters = list("R" * len(ragged) + "S" * len(sparse) + "D" * len(dense))
        random.Random(1).shuffle(letters)
        return op(
            "RaggedCross",
            ragged_values=[values for values, _ in ragged],
            ragged_row_splits=[np.array(row_splits, splits.name) for _, row_splits in ragged],
            sparse_indices=[parts[0] for parts in sparse],
            sparse_values=[parts[1] for parts in sparse],
            sparse_shape=[parts[2] for parts in sparse],
            dense_inputs=dense,
            input_order=order or "".join(letters),
            hashed_output=out == tf.int64,
            num_buckets=997 * len(dense),
            hash_key=-5,
            out_values_type=out,
            out_row_splits_type=splits,
        )

    ragged = [(texts(list("pqrst")), [0, 2, 3, 3, 5]), (longs([7, 8, 9]), [0, 1, 1, 1, 3])]
    compare(
        [
            *(cross(ragged, *features) for features in FEATURES),
            *(cross(ragged[:1], *features, tf.int64, tf.int32) for features in FEATURES),
            *failing(
                *(cross(ragged, *features) for features in WRONG_FEATURES),
                cross(ragged, [], [], order="R"),
                cross(ragged, [], [], order="RX"),
            ),
        ]
    )


def test_a_huge_result_fails_only_its_step(compare):
    def ngrams(width):
        pads = {"left_pad": "<", "right_pad": ">", "pad_width": -1}
        return tf.raw_ops.StringNGrams(
            data=["a"],
            data_splits=[0, 1],
            separator=" ",
            ngram_widths=[width],
            preserve_short_sequences=False,
            **pads,
        )

    with tf.Graph().as_default(), compare.session() as session:
        million = 2**20
        long = "x" * 4 * million
        many = tf.fill([million], tf.placeholder_with_default("a", []))
        zeros = tf.zeros([million], tf.int32)
        for result in [
            tf.strings.join([many, long]),
            tf.strings.reduce_join(many, separator=long),
            tf.strings.unsorted_segment_join(many, zeros, 1, separator=long),
            tf.strings.regex_replace(many, "a", long),
            tf.strings.substr(long, zeros, zeros + len(long)),
            tf.strings.as_string(tf.zeros([64 * million], tf.int8), width=2**16),
            ngrams(2**31 - 1),
            tf.sparse.cross([many[None], tf.constant([[long]])]),
            tf.sparse.cross_hashed([many[None]] * 2),
            tf.ragged.cross_hashed([many[None]] * 4),
        ]:
            with pytest.raises(tf.errors.ResourceExhaustedError):
                session.run(result)
        # What might have grown as much, but does not.
        assert session.run(tf.strings.regex_replace(many, "b", long)[0]) == b"a"
