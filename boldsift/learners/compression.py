"""The compression network of Boehm, Hardoon and Manevitz (2011): a bottleneck autoencoder."""

from dataclasses import dataclass
from numbers import Integral, Real

import numba
import numpy as np
from sklearn.utils import check_scalar

from boldsift.learners.one_class import OneClassFilter
from boldsift.learners.span import Span
from boldsift.selection.splits import Seed

# A hidden unit starts with inputs of this standard deviation, where tanh is nearly straight.
STARTING_GAIN = 0.5


@numba.njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _adam_step(weights: np.ndarray, gradient: np.ndarray, memory: np.ndarray, rate: float) -> None:
    for i in range(weights.shape[0]):
        for j in range(weights.shape[1]):
            memory[0, i, j] = 0.9 * memory[0, i, j] + 0.1 * gradient[i, j]
            memory[1, i, j] = 0.999 * memory[1, i, j] + 0.001 * gradient[i, j] ** 2
            weights[i, j] -= rate * memory[0, i, j] / (np.sqrt(memory[1, i, j]) + 1e-4)


@numba.njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _backpropagate(
    inputs: np.ndarray, encoder: np.ndarray, decoder: np.ndarray, n_epochs: int, rate: float
) -> None:
    """Train both layers in place. The last input and the last hidden unit are constant ones."""
    n_samples, n_hidden, n_outputs = len(inputs), encoder.shape[1], decoder.shape[1]
    encoder_memory = np.zeros((2, encoder.shape[0], n_hidden))
    decoder_memory = np.zeros((2, n_hidden + 1, n_outputs))
    hidden = np.ones((n_samples, n_hidden + 1))
    for epoch in range(1, n_epochs + 1):
        drive = inputs @ encoder
        for i in range(n_samples):
            for j in range(n_hidden):
                hidden[i, j] = 1 - 2 / (np.exp(min(2 * drive[i, j], 50.0)) + 1)
        error = hidden @ decoder
        for i in range(n_samples):
            for j in range(n_outputs):
                error[i, j] = (error[i, j] - inputs[i, j]) / n_samples
        blame = error @ decoder.T
        for i in range(n_samples):
            for j in range(n_hidden):
                drive[i, j] = blame[i, j] * (1 - hidden[i, j] ** 2)
        step = rate * np.sqrt(1 - 0.999**epoch) / (1 - 0.9**epoch)
        _adam_step(encoder, inputs.T @ drive, encoder_memory, step)
        _adam_step(decoder, hidden.T @ error, decoder_memory, step)


@dataclass(frozen=True)
class Autoencoder:
    """A trained network. The last row of each layer holds its biases."""

    span: Span
    scale: float
    encoder: np.ndarray
    decoder: np.ndarray

    def errors(self, X: np.ndarray) -> np.ndarray:
        """The distance from each sample to its reconstruction, off-span part included."""
        coordinates, off_span = self.span.locate(X)
        hidden = np.tanh(coordinates / self.scale @ self.encoder[:-1] + self.encoder[-1])
        rebuilt = self.scale * (hidden @ self.decoder[:-1] + self.decoder[-1])
        return np.sqrt(np.square(coordinates - rebuilt).sum(axis=1) + off_span)


class CompressionNetwork(OneClassFilter):
    """A bottleneck autoencoder that learns one class and rejects what it cannot reconstruct.

    The network works on coordinates in the span of its training samples, so its size does not
    depend on the number of voxels. It has one tanh layer, starts from the principal axes, and is
    trained by backpropagation with Adam. It never sees another class; for the paper's threshold,
    which does, use :class:`OneClassBattery`.

    Parameters
    ----------
    compression : float
        Hidden units, as a share of the rank of the training samples.
    n_epochs : int
        Passes over the training samples.
    learning_rate : float
    acceptance : float
        The share of the class's own new samples that should pass.
    n_splits : int
        Inner folds, each with a network of its own.
    random_state : int, RandomState or None
        Seeds the folds.
    """

    def __init__(
        self,
        compression: float = 0.6,
        n_epochs: int = 50,
        learning_rate: float = 0.01,
        acceptance: float = 0.9,
        n_splits: int = 5,
        random_state: Seed = 0,
    ) -> None:
        self.compression = compression
        self.n_epochs = n_epochs
        self.learning_rate = learning_rate
        self.acceptance = acceptance
        self.n_splits = n_splits
        self.random_state = random_state

    def _train(self, X: np.ndarray) -> Autoencoder:
        check_scalar(self.compression, "compression", Real, min_val=0, max_val=1)
        check_scalar(self.n_epochs, "n_epochs", Integral, min_val=0)
        check_scalar(self.learning_rate, "learning_rate", Real, min_val=0)
        span = Span.of(X)
        coordinates = span.locate(X)[0]
        rank = coordinates.shape[1]
        n_hidden = min(max(round(self.compression * rank), 1), rank)
        encoder, decoder = np.zeros((rank + 1, n_hidden)), np.zeros((n_hidden + 1, rank))
        if rank == 0:
            return Autoencoder(span, 1.0, encoder, decoder)
        scale = float(coordinates.std())
        inputs = np.ones((len(X), rank + 1))
        inputs[:, :rank] = coordinates / scale
        units = np.arange(n_hidden)
        gains = STARTING_GAIN / np.maximum(inputs[:, units].std(axis=0), 1)
        encoder[units, units], decoder[units, units] = gains, 1 / gains
        _backpropagate(inputs, encoder, decoder, self.n_epochs, float(self.learning_rate))
        return Autoencoder(span, scale, encoder, decoder)
