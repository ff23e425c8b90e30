"""tensord.embedding with the optimizers and layers of both Kerases, and TensorFlow 2's saving."""

import gc

import keras
import numpy as np
import pytest
import tensorflow as tf
import tf_keras

import programs_eager as eager
from growing_support import KEYS
from tensord import embedding

LEGACY, V1 = tf_keras.optimizers.legacy, tf.compat.v1
PLACES = [0, 1, 1, 5]


def scaled(optimizer, loss):
    return getattr(optimizer, "scale_loss", getattr(optimizer, "get_scaled_loss", tf.identity))(
        loss
    )


def step_of(optimizer, variables, lookup):
    """The second variable is a bias."""

    def step(factor):
        with tf.GradientTape() as tape:
            loss = scaled(optimizer, factor * tf.reduce_sum(tf.square(lookup() + variables[1] - 1)))
        gradients = tape.gradient(loss, variables)
        unscale = getattr(optimizer, "get_unscaled_gradients", list)
        optimizer.apply_gradients(zip(unscale(gradients), variables))

    return tf.function(step, autograph=False)


@pytest.mark.parametrize(
    "make, clipping",
    [
        (lambda **clip: LEGACY.SGD(0.1, **clip), dict(global_clipnorm=2.0)),
        (lambda **clip: tf_keras.optimizers.SGD(0.1, **clip), dict(global_clipnorm=2.0)),
        (lambda **clip: keras.optimizers.SGD(0.1, **clip), dict(clipvalue=0.5)),
        (
            lambda **clip: keras.optimizers.SGD(0.1, loss_scale_factor=64.0, **clip),
            dict(global_clipnorm=2.0),
        ),
        (
            lambda **clip: keras.optimizers.LossScaleOptimizer(keras.optimizers.SGD(0.1, **clip)),
            dict(clipnorm=2.0),
        ),
        (
            lambda **clip: tf_keras.mixed_precision.LossScaleOptimizer(
                tf_keras.optimizers.SGD(0.1, **clip)
            ),
            dict(clipnorm=2.0),
        ),
    ],
    ids=["legacy", "tf_keras", "keras", "keras-factor", "keras-scaler", "tf_keras-scaler"],
)
def test_a_gradient_is_applied_once_after_unscaling_and_clipping(make, clipping):
    table = embedding.Table(2, embedding.SGD(0.1))
    plain, biases = tf.Variable(table(KEYS)), [tf.Variable(0.0), tf.Variable(0.0)]
    given = make(**clipping)
    optimizer = embedding.wrap(given)
    assert isinstance(optimizer, type(given)) and embedding.wrap(optimizer) is optimizer
    ours = step_of(optimizer, [table.variable, biases[0]], lambda: table(KEYS[PLACES]))
    theirs = step_of(
        LEGACY.SGD(0.1, **clipping), [plain, biases[1]], lambda: tf.gather(plain, PLACES)
    )
    for _ in range(3):
        ours(tf.constant(1.0))
        theirs(tf.constant(1.0))
    if hasattr(optimizer, "inner_optimizer"):
        ours(tf.constant(np.inf))  # It skips this step.
    np.testing.assert_allclose(table(KEYS), plain, rtol=1e-5)
    np.testing.assert_allclose(*biases, rtol=1e-5)
    assert table.step == 3


@pytest.mark.parametrize(
    "kind",
    [V1.train.AdamOptimizer, LEGACY.Adam, tf_keras.optimizers.Adam, keras.optimizers.Adam],
    ids=["v1", "legacy", "tf_keras", "keras"],
)
def test_only_a_wrapped_optimizer_takes_a_tables_gradient(kind):
    table = embedding.Table(2, embedding.SGD(1.0), "items", initializer="zeros")
    with tf.GradientTape() as tape:
        loss = tf.reduce_sum(table([7, 7]))
    pairs = [(tape.gradient(loss, table.variable), table.variable)]
    with pytest.raises(ValueError, match="'items'.*not wrapped"):
        kind().apply_gradients(pairs)
    optimizer = embedding.wrap(kind())
    optimizer.apply_gradients(pairs)
    assert table([7]).numpy().tolist() == [[-2, -2]]
    assert int(getattr(optimizer, "iterations", 1)) == 1


def clicks():
    ids = np.random.RandomState(0).randint(20, size=(256, 2))
    return ids * 2**40, (ids[:, :1] % 2 + ids[:, 1:] % 2).astype(np.float32)


def model_of(library, table):
    ids = library.Input([2], dtype="int64")
    pooled = embedding.layer_class(library)(table, "sum")(ids)
    model = library.Model(ids, library.layers.Dense(1, kernel_initializer="ones")(pooled))
    model.compile(embedding.wrap(library.optimizers.Adam(0.01)), "mse")
    return model


def test_keras_3_fits_a_layer_and_refuses_to_save_it_without_its_rows(tmp_path):
    model = model_of(keras, embedding.Table(4, embedding.Adagrad(0.2), "items"))
    model.fit(*clicks(), epochs=6, verbose=0)
    assert model.evaluate(*clicks(), verbose=0) < 0.01
    with pytest.raises(ValueError, match="'items'.*tf.train.Checkpoint"):
        model.save_weights(tmp_path / "model.weights.h5")
    prefix = tf.train.Checkpoint(model=model).write(str(tmp_path / "model"))
    other = model_of(keras, embedding.Table(4, embedding.Adagrad(0.2), "items"))
    tf.train.Checkpoint(model=other).read(prefix).expect_partial()
    np.testing.assert_array_equal(other(clicks()[0]), model(clicks()[0]))


@pytest.mark.parametrize("library", [keras, tf_keras])
def test_weights_are_not_given_without_the_rows(library, tmp_path):
    model = model_of(library, embedding.Table(4, embedding.Adagrad(0.2), "items"))
    with pytest.raises(ValueError, match="'items'.*tf.train.Checkpoint"):
        model.get_weights()
    if library is tf_keras:
        with pytest.raises(ValueError, match="'items'.*tf.train.Checkpoint"):
            model.save_weights(str(tmp_path / "weights.h5"))


def fit_and_save(spec, folder):
    strategy, _ = eager.coordinate(spec)
    with strategy.scope():
        table = embedding.Table(4, embedding.Adagrad(0.2), "items", evict_after=100)
        model = model_of(tf_keras, table)
    batches = tf.data.Dataset.from_tensor_slices(clicks()).repeat().batch(32)
    model.fit(batches, steps_per_epoch=60, verbose=0)
    checkpoint, predictions = tf.train.Checkpoint(model=model), model(clicks()[0]).numpy()
    prefix = checkpoint.write(folder + "/checkpoint")
    table.remove(clicks()[0])
    assert table.size() == 0
    checkpoint.read(prefix).assert_consumed()
    np.testing.assert_array_equal(model(clicks()[0]), predictions)

    server = tf.Module()
    server.model, server.table = model, table
    server.update = tf.function(
        lambda keys, rows: (table.assign(keys, rows), table.size())[1],
        [tf.TensorSpec([None], tf.int64), tf.TensorSpec([None, 4])],
    )
    serve = tf.function(lambda ids: model(ids, training=False))
    signature = serve.get_concrete_function(tf.TensorSpec([None, 2], tf.int64))
    with embedding.without_state():
        tf.saved_model.save(server, folder + "/served", signature)
    return table.devices, int(table.step), predictions


def test_tf_keras_fits_under_the_strategy_and_its_saves_need_no_cluster(cluster, tmp_path):
    devices, step, predictions = eager.run(fit_and_save, cluster, str(tmp_path))
    ids, labels = clicks()
    assert devices == [eager.PS % 0, eager.PS % 1] and step == 60
    assert np.mean(np.square(predictions - labels)) < 0.02

    model = model_of(tf_keras, embedding.Table(4, embedding.Adagrad(0.2), "items"))
    tf.train.Checkpoint(model=model).read(str(tmp_path / "checkpoint")).expect_partial()
    np.testing.assert_allclose(model(ids), predictions, atol=1e-6)

    served = str(tmp_path / "served")
    server = tf.saved_model.load(served)
    (output,) = server.signatures["serving_default"](tf.constant(ids)).values()
    np.testing.assert_allclose(output, predictions, atol=1e-6)
    server.update(np.unique(ids), tf.zeros([20, 4]))
    assert len(np.unique(*server.signatures["serving_default"](tf.constant(ids)).values())) == 1
    sizes = [
        shape[0]
        for name, shape in tf.train.list_variables(served + "/variables/variables")
        if "part_" in name
    ]
    assert sum(sizes) == 120 * 7 + 20 * (4 + 4)

    with tf.Graph().as_default(), V1.Session() as session:  # As TensorFlow Serving does.
        signature = V1.saved_model.load(session, ["serve"], served).signature_def["serving_default"]
        (output,) = signature.outputs.values()
        output = session.run(output.name, {signature.inputs["ids"].name: ids})
    np.testing.assert_allclose(output, predictions, atol=1e-6)


def test_an_eager_table_ends_with_its_object():
    table = embedding.Table(2, name="items")
    table.assign([1], [[1.0, 2.0]])
    handle = table._shards[0].handles.rows
    assert tf.raw_ops.LookupTableSizeV2(table_handle=handle) == 1
    del table
    gc.collect()
    with pytest.raises(tf.errors.NotFoundError):
        tf.raw_ops.LookupTableSizeV2(table_handle=handle)
