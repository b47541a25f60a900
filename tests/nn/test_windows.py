"""Convolution, pooling and resizing: random settings beside PyTorch, memory, and refusals."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose

import tinygrad_edu as tg
import tinygrad_edu.nn.functional as F
from tinygrad_edu import Value, nn
from tinygrad_edu.ops.nn import columns


def whole(rng, low, high, sides):
    return tuple(rng.integers(low, high + 1, sides).tolist())


def convolving(rng, sides):
    groups, ins, outs, batch = whole(rng, 1, 3, 4)
    how = {name: whole(rng, 1, rng.choice([1, 3]), sides) for name in ("stride", "dilation")}
    how |= {"padding": whole(rng, 0, 3, sides), "groups": groups}
    x, kernel = (batch, ins * groups, *whole(rng, 1, 9, sides)), whole(rng, 1, 3, sides)
    if rng.random() < 0.5:
        return f"conv{sides}d", [x, (outs * groups, ins, *kernel), (outs * groups,)], how
    how["output_padding"] = whole(rng, 0, max(how["stride"] + how["dilation"]) // 2, sides)
    return f"conv_transpose{sides}d", [x, (ins * groups, outs, *kernel), (outs * groups,)], how


def pooling(rng, sides):
    how = {"kernel_size": whole(rng, 1, 4, sides), "stride": whole(rng, 1, 3, sides)}
    how |= {"padding": whole(rng, 0, 1, sides), "ceil_mode": rng.random() < 0.5}
    shapes = [(*whole(rng, 1, 3, 2), *whole(rng, 3, 9, sides))]
    if rng.random() < 0.5:
        return f"max_pool{sides}d", shapes, how | {"dilation": whole(rng, 1, 2, sides)}
    return f"avg_pool{sides}d", shapes, how | {"count_include_pad": rng.random() < 0.5}


def resizing(rng, sides):
    blending = {1: ["linear"], 2: ["bilinear", "bicubic"], 3: ["trilinear"]}[sides]
    how = {"mode": str(rng.choice(["nearest", "nearest-exact", "area", *blending * 2]))}
    if how["mode"] in blending:
        how["align_corners"] = rng.random() < 0.5
    if rng.random() < 0.5:
        how["size"] = whole(rng, 1, 12, sides)
    else:
        how["scale_factor"] = tuple(rng.choice([0.5, 0.7, 1, 1.5, 2, 3], sides).tolist())
        how["recompute_scale_factor"] = rng.random() < 0.5
    return "interpolate", [(2, 2, *whole(rng, 2, 7, sides))], how


@pytest.mark.parametrize(
    ("draw", "sides"),
    [(draw, n) for draw in (convolving, pooling, resizing) for n in (1, 2)] + [(resizing, 3)],
)
def test_random_settings_agree_with_pytorch(torch, monkeypatch, draw, sides):
    rng, compared = np.random.default_rng(sides), 0
    monkeypatch.setattr(columns, "BAND_BYTES", 0)  # to cut up small images as large ones are
    monkeypatch.setattr(columns, "ROWS", 2)
    monkeypatch.setattr(columns, "ROW_NUMBERS", 0)
    for _ in range(60):
        monkeypatch.setattr(columns, "BAND_COLUMNS", rng.choice([1, 7, 30, 1000]))
        monkeypatch.setattr(columns, "ROW_COLUMNS", rng.choice([1, 1, 1000]))
        name, shapes, how = draw(rng, sides)
        xs = [Value(rng.standard_normal(shape)) for shape in shapes]
        theirs = [torch.tensor(x.data, requires_grad=True) for x in xs]
        try:
            expected = getattr(torch.nn.functional, name)(*theirs, **how)
        except RuntimeError:
            expected = torch.zeros(0)
        if not expected.numel():
            with pytest.raises(ValueError, match=name):
                getattr(F, name)(*xs, **how)
            continue
        out, g = getattr(F, name)(*xs, **how), rng.standard_normal(expected.shape)
        message = f"{name} {shapes} {how}"
        assert_allclose(out.data, expected.detach(), atol=1e-12, err_msg=message)
        out.backward(g)
        expected.backward(torch.tensor(g))
        for x, other in zip(xs, theirs, strict=True):
            assert_allclose(x.grad, other.grad, atol=1e-12, err_msg=message)
        compared += 1
    assert compared > 25


def test_a_graph_keeps_one_array_for_each_layer(rng):
    model = nn.Sequential(nn.Conv2d(16, 16, 5, padding=2), nn.BatchNorm2d(16), nn.AvgPool2d(4))
    x = Value(rng.standard_normal((32, 16, 64, 32), np.float32))
    tracemalloc.start()
    loss = model(x).sum()
    kept = tracemalloc.get_traced_memory()[0]
    loss.backward()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert kept < 2.5 * x.data.nbytes
    assert peak < 12 * x.data.nbytes  # all the windows would be 25 times the input


def test_an_input_array_may_be_refilled_before_backward():
    layer, batch = nn.Conv1d(1, 1, 2), np.ones((1, 1, 3), np.float32)
    out = layer(batch)
    batch[...] = 7
    out.sum().backward()
    assert layer.weight.grad.tolist() == [[[2, 2]]]


@pytest.mark.parametrize(
    "layer",
    [
        "Conv2d(2,2,3)",
        "ConvTranspose2d(2,2,3)",
        "MaxPool2d(2)",
        "AvgPool2d(2)",
        "Upsample(3)",
        "GroupNorm(1,2)",
    ],
)
def test_an_empty_batch(layer):
    x, layer = Value(np.ones((0, 2, 4, 4))), eval(layer, dict(vars(nn)))
    layer(x).sum().backward()
    assert x.grad.shape == x.shape
    assert not any(p.grad.any() for p in layer.parameters())


def test_resizing_keeps_an_infinity_to_its_own_pixels():
    out = F.interpolate([[[1, np.inf, 2]]], 5, mode="linear", align_corners=True)
    assert out.tolist() == [[[1, np.inf, np.inf, np.inf, 2]]]


def test_harmless_arguments_pass_and_dtype_is_honoured():
    assert nn.MaxPool2d(2, return_indices=False)(np.ones((1, 2, 2))).shape == (1, 1, 1)
    assert nn.AvgPool2d(2, divisor_override=None)(np.ones((1, 2, 2))).shape == (1, 1, 1)
    for layer in [
        "Conv1d(1,1,1",
        "ConvTranspose2d(1,1,1",
        "GroupNorm(1,1",
        "RMSNorm(1",
        "BatchNorm1d(1",
    ]:
        state = eval(f"nn.{layer}, device='cpu', dtype=np.float64)").state_dict()
        assert {array.dtype.name for array in state.values()} - {"int64"} == {"float64"}


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("nn.Conv2d(3, 8, 3)(ones(2, 1, 8, 8))", "channels differ.*in_channels=1"),
        ("nn.ConvTranspose1d(4, 2, 3)(ones(2, 2, 8))", "channels differ.*in_channels=2"),
        ("nn.Conv2d(3, 8, 3)(ones(2, 8, 8, 3))", r"np.moveaxis\(x, -1, -3\)"),
        ("nn.Conv2d(1, 8, 3)(ones(5, 8, 8))", r"x\[:, None\]"),
        ("nn.Conv2d(1, 8, 3)(ones(5, 64))", r"\(batch, 1, height, width\)"),
        ("F.conv1d(ones(1, 1, 4), ones(2, 1, 3), ones(3))", r"bias must have shape \(2,\)"),
        ("F.conv2d(ones(1, 1, 4, 4), ones(3, 3))", "weight must be"),
        ("nn.ConvTranspose2d(1, 1, 3, 2, 0, 2)(ones(1, 4, 4))", "below its stride"),
        ("nn.ConvTranspose1d(1, 1, 3, 2)(ones(1, 4), [12])", r"from \[9\] to \[10\]"),
        ("nn.ConvTranspose1d(1, 1, 1, padding=2)(ones(1, 4))", "less padding"),
        ("nn.ConvTranspose1d(1, 1, 1, padding_mode='reflect')", "'zeros'"),
        ("nn.Conv2d(1, 1, 1, device='cuda')", "CPU"),
        ("nn.MaxPool2d(2, return_indices=True)", "return_indices"),
        ("F.avg_pool2d(ones(1, 2, 2), 2, divisor_override=3)", "divisor_override"),
        ("nn.MaxPool1d(2)(ones(1, 1, 4, 4))", "channels, length"),
        ("nn.Upsample()(ones(1, 1, 4))", "either size or scale_factor"),
        ("nn.Upsample(2, 2)(ones(1, 1, 4))", "either size or scale_factor"),
        ("nn.Upsample(2)(ones(4, 4))", r"x\[None, None\]"),
        ("nn.Upsample(2, mode='bilinear')(ones(1, 4, 4))", "needs 4 axes.*'linear'"),
        ("nn.Upsample(2, align_corners=True)(ones(1, 4, 4))", "Leave it out"),
        ("nn.Upsample(scale_factor=0.1)(ones(1, 4, 4))", "larger"),
        ("nn.Upsample(scale_factor=(2, 2))(ones(1, 4, 4))", "one number or 1"),
        ("F.interpolate(ones(1, 1, 4, 4), 2, mode='bilinear', antialias=True)", "area"),
        ("nn.GroupNorm(3, 4)", "must divide"),
        ("nn.GroupNorm(2, 4)(ones(1, 6, 2))", r"\(1, 6, 2\) and channels of shape \(4,\)"),
        ("nn.RMSNorm(3)(ones(3, 1))", r"ends in \(3,\)"),
        ("F.batch_norm(ones(3, 1), np.zeros(1), None, training=True)", "running_var"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        eval(call, {"nn": nn, "F": F, "np": np, "ones": lambda *shape: Value(np.ones(shape))})


@pytest.mark.parametrize("last", [nn.Conv1d, nn.ConvTranspose1d, lambda *_: nn.BatchNorm1d(6)])
def test_diagnose_counts_channels_as_units(rng, last):
    model = nn.Sequential(nn.Conv1d(2, 6, 1), last(6, 6, 1), nn.ReLU(), nn.Conv1d(6, 1, 1))
    model[1].bias.data = np.full(6, -50)
    findings = tg.diagnose(model(rng.standard_normal((4, 2, 9))).sum(), model)
    assert any("6 of 6 units off for all 36 samples" in str(finding) for finding in findings)


@pytest.mark.parametrize("shape", [(17, 2, 8, 8), (20, 4, 32)])
@pytest.mark.parametrize("padding", [0, 1])
def test_samples_that_lie_a_power_of_two_apart(shape, padding, rng):
    conv = F.conv2d if len(shape) == 4 else F.conv1d
    x, weight = rng.normal(size=shape), rng.normal(size=(2, shape[1], *[3] * (len(shape) - 2)))
    one_by_one = [conv(sample[None], weight, padding=padding)[0] for sample in x]
    assert_allclose(conv(x, weight, padding=padding), one_by_one, atol=1e-12)
