"""Batch norm in training: (x - mean) / spread · weight + bias, for each channel.

As one op it keeps one array of the images' size, where a composition would keep three. Its rules
work out the mean and the spread again.
"""

import numpy as np

from tinygrad_edu.op import Op, Tensor
from tinygrad_edu.ops.nn import channels
from tinygrad_edu.ops.nn.channels import affine, per_channel


def _statistics(x: Tensor, eps: float) -> tuple[Tensor, Tensor, Tensor]:
    x, mean, variance = channels.moments(x)
    return x, mean, np.sqrt(variance + eps)


def _batch_norm(x: Tensor, weight: Tensor, bias: Tensor, eps: float) -> Tensor:
    x, mean, spread = _statistics(x, eps)
    scale = per_channel(weight, x) / spread
    return affine(x, scale, per_channel(bias, x) - mean * scale)


def _by_input(
    g: Tensor, out: Tensor, x: Tensor, weight: Tensor, bias: Tensor, eps: float
) -> Tensor:
    """The result's mean and variance are fixed, so the parts of g that would change them go:

    (g - shift - (x - mean) · stretch) · weight / spread
    """
    x, mean, spread = _statistics(x, eps)
    shift, scale = channels.mean(g), per_channel(weight, x) / spread
    stretch = (channels.mean_product(g, x) - shift * mean) / spread**2
    x = affine(x, -stretch * scale, (mean * stretch - shift) * scale)
    x += g * scale
    return x


def _by_weight(
    g: Tensor, out: Tensor, x: Tensor, weight: Tensor, bias: Tensor, eps: float
) -> Tensor:
    """The sum of g · (x - mean) / spread."""
    x, mean, spread = _statistics(x, eps)
    covariance = channels.mean_product(g, x) - channels.mean(g) * mean
    return (channels.count(x) * covariance / spread).reshape(weight.shape)


batch_norm = Op("batch_norm", _batch_norm, _by_input, _by_weight, channels.bias_rule)
