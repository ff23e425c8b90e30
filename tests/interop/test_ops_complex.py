"""Complex numbers: their parts, their functions, and Fourier transforms."""

import itertools

import numpy as np
import tensorflow.compat.v1 as tf

from op_compare import graph, op, sample

C64, C128 = np.complex64, np.complex128
PARTS = {C64: np.float32, C128: np.float64}
TOLERANCES = {C64: (2e-5, 2e-5), C128: (1e-12, 1e-12)}


def test_parts(compare):
    cases = []
    for t, part in PARTS.items():
        z = np.append(sample(t, 20), np.array([0, -1, 1j, 3e30 + 4e30j], t))
        cases += [op(name, input=z, Tout=part) for name in ("Real", "Imag", "Angle")]
        cases += [op("ComplexAbs", x=z, Tout=part), op("Conj", input=z)]
        cases += [
            op("Complex", real=sample(part, 3, 1), imag=sample(part, 4), Tout=t),
            op("Complex", real=sample(part, 3), imag=sample(part, 4), Tout=t).failing(),
            op("ConjugateTranspose", x=sample(t, 2, 3, 4), perm=[2, 0, 1]),
            op("ConjugateTranspose", x=sample(t, 1, 3), perm=[1, 0]),
        ]
    compare([*cases, op("ConjugateTranspose", x=[["a", "b"]], perm=[1, 0])], rtol=1e-6)


def test_functions(compare):
    unary = """
        Sign Reciprocal Inv Sqrt Rsqrt Exp Expm1 Log Log1p Sin Cos Tan Asin Acos Atan Sinh Cosh Tanh
        Asinh Acosh Atanh Sigmoid
    """.split()
    binary = "Pow SquaredDifference DivNoNan MulNoNan Xdivy Xlogy Xlog1py".split()
    gradients = "ReciprocalGrad InvGrad SqrtGrad RsqrtGrad TanhGrad SigmoidGrad".split()
    cases = []
    for t, tolerance in TOLERANCES.items():
        x, y = (sample(t, 19, low=-2, high=2, seed=seed) for seed in (0, 1))
        zero, infinity = np.zeros(1, t), np.full(1, np.inf, t)
        group = [op(name, x=x) for name in unary]
        group += [op(name, x=x[:3, None], y=y) for name in binary]
        group += [op(name, y=x, dy=y) for name in gradients]
        group += [op(name, x=zero, y=zero) for name in ("DivNoNan", "Xdivy", "Xlogy")]
        group += [op("MulNoNan", x=infinity, y=zero), op("Sign", x=zero)]
        group.append(op("ClipByValue", t=x, clip_value_min=t(-1), clip_value_max=t(1 + 0.5j)))
        cases += [case.within(*tolerance) for case in group]

    compare(cases)


def test_small_arguments_keep_their_digits(compare):
    x = sample(C128, 9) * 1e-9
    np.testing.assert_allclose(compare.alone(op("Expm1", x=x)), x + x * x / 2, rtol=1e-14)
    np.testing.assert_allclose(compare.alone(op("Log1p", x=x)), x - x * x / 2, rtol=1e-14)


def test_transforms(compare):
    """Lengths of small factors are Eigen's alone. 1, 29 and 1009 go through a convolution."""
    shapes = {
        "": ([1], [2], [3, 12], [7], [2, 29], [58], [1009], [0, 4], [3, 0]),
        "2D": ([4, 6], [2, 31, 5], [1, 1]),
        "3D": ([2, 3, 4, 8], [3, 1, 37]),
    }
    cases = []
    for (suffix, group), t in itertools.product(shapes.items(), PARTS):
        for shape in group:
            lengths = shape[-int(suffix[:1] or 1) :]
            half = [*shape[:-1], shape[-1] and shape[-1] // 2 + 1]
            four = [
                op("FFT" + suffix, input=sample(t, *shape)),
                op("IFFT" + suffix, input=sample(t, *shape)),
                op("RFFT" + suffix, input=sample(PARTS[t], *shape), fft_length=lengths, Tcomplex=t),
                op("IRFFT" + suffix, input=sample(t, *half), fft_length=lengths, Treal=PARTS[t]),
            ]
            cases += [case.within(*(20 * each for each in TOLERANCES[t])) for case in four]
    compare(cases)


def test_transforms_cut_their_input_and_check_it(compare):
    signal, spectrum = sample(np.float32, 2, 6, 9), sample(C64, 2, 6, 9)
    cases = [
        op("RFFT2D", input=signal, fft_length=[4, 5]),
        op("IRFFT2D", input=spectrum, fft_length=[5, 8]),
        op("RFFT", input=signal, fft_length=[10]).failing(),
        op("IRFFT", input=spectrum, fft_length=[18]).failing(),
        op("RFFT", input=signal, fft_length=[-1]).failing(),
        op("RFFT", input=signal, fft_length=[2, 2]).failing(),
        op("RFFT", input=signal, fft_length=[2], Tcomplex=C128).failing(),
        op("FFT3D", input=spectrum[0]).failing(),
    ]
    compare(cases, rtol=1e-5, atol=1e-4)


def test_a_transform_of_a_large_prime_length(compare):
    """A sum for each term would take hours."""
    compare(op("FFT", input=sample(C128, 200_003)), rtol=1e-9, atol=1e-8)


def test_gradients(compare):
    def spectrogram(feed):
        signal = tf.reshape(feed(sample(np.float32, 2, 100)), [2, 100])
        spectrum = tf.signal.stft(signal, frame_length=24, frame_step=8)
        again = tf.signal.inverse_stft(spectrum * tf.exp(spectrum / 50), 24, 8)
        loss = tf.reduce_sum(tf.math.log1p(tf.abs(spectrum))) + tf.reduce_sum(again**2) / 100
        return [loss, tf.gradients(loss, signal), tf.signal.dct(signal)]

    def parts(feed):
        x = feed(sample(np.float64, 3, 3))
        z = tf.complex(x, tf.transpose(x))
        w = tf.matmul(tf.tanh(z) / tf.sqrt(z), tf.linalg.inv(z), adjoint_b=True)
        loss = tf.reduce_sum(tf.math.angle(w) + tf.math.real(w) * tf.math.imag(tf.sign(w)))
        return tf.gradients(loss, x)

    compare([graph("spectrogram", spectrogram), graph("parts", parts)], rtol=1e-3, atol=1e-3)
