"""Models as users make them: plain Keras or TensorFlow, and the converter's own defaults."""

import contextlib
import io

import keras
import numpy as np
import tensorflow as tf


def converted(network, *, int8=None, examples=()):
    """`int8` is the type of the input and the output."""
    converter = tf.lite.TFLiteConverter.from_keras_model(network)
    if int8:
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
        converter.representative_dataset = lambda: ([each[None].astype(np.float32)] for each in examples)
        converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
        converter.inference_input_type = converter.inference_output_type = int8
    with contextlib.redirect_stdout(io.StringIO()):
        return converter.convert()


def classifier(classes=5, activation="softmax"):
    keras.utils.set_random_seed(3)
    layers = keras.layers
    return keras.Sequential(
        [
            keras.Input((48, 64, 3)),
            layers.Conv2D(8, 3, 2, activation="relu"),
            layers.GlobalAveragePooling2D(),
            layers.Dense(classes, activation, kernel_initializer=keras.initializers.RandomNormal(stddev=2)),
        ]
    )


def unit_examples():
    return np.random.default_rng(0).random((24, 48, 64, 3)) ** np.random.default_rng(1).uniform(0.2, 9, (24, 1, 1, 3))


def function(compute, shape):
    traced = tf.function(compute, input_signature=[tf.TensorSpec((1, *shape))])
    return tf.lite.TFLiteConverter.from_concrete_functions([traced.get_concrete_function()]).convert()
