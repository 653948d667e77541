"""The detours, against PyTorch's own convolution."""

import copy

import pytest
import timm
import torch
import torch.nn.functional as F
from hypothesis import given, settings
from hypothesis import strategies as st

from skewgrid.trainers.cpu_kernels import Depthwise, adapt, as_product

NETWORKS = ["efficientnet_b0", "test_convnext", "test_vit", "resnet10t"]
sides, kernels, strides = st.integers(1, 9), st.sampled_from([1, 3, 5, 7]), st.integers(1, 3)


def agree(ours, theirs, *shapes):
    torch.manual_seed(0)
    inputs = [torch.randn(shape, dtype=torch.float64, requires_grad=True) for shape in shapes]
    found, expected = ours(*inputs), theirs(*inputs)
    torch.testing.assert_close(found, expected)
    above = torch.randn_like(expected)
    torch.testing.assert_close(*(torch.autograd.grad(one, inputs, above) for one in (found, expected)))


@settings(derandomize=True, deadline=None, max_examples=80)
@given(sides, kernels, strides)
def test_a_product_equals_the_convolution(side, kernel, stride):
    agree(
        lambda maps, weight, bias: as_product(maps, weight, bias, stride),
        lambda maps, weight, bias: F.conv2d(maps, weight, bias, stride, kernel // 2),
        *((2, 3, side, side), (4, 3, kernel, kernel), (4,)),
    )


@settings(derandomize=True, deadline=None, max_examples=120)
@given(sides, sides, kernels, strides)
def test_the_depthwise_gradients_equal_pytorchs(rows, columns, kernel, stride):
    agree(
        lambda maps, weight: Depthwise.apply(maps, weight, stride),
        lambda maps, weight: F.conv2d(maps, weight, None, stride, kernel // 2, 1, 3),
        *((2, 3, rows, columns), (3, 1, kernel, kernel)),
    )


def gradients(network, images, halved=False):
    with torch.autocast("cpu", enabled=halved):
        outputs = network(images)
    found = torch.autograd.grad(outputs.double().square().sum(), list(network.parameters()))
    return torch.cat([one.flatten().double() for one in found])


def twins(name):
    torch.manual_seed(0)
    plain = timm.create_model(name, num_classes=0, **({"img_size": 64} if "vit" in name else {}))
    adapted = copy.deepcopy(plain.to(memory_format=torch.channels_last))
    adapt(adapted)
    return plain, adapted, torch.randn(4, 3, 64, 64).contiguous(memory_format=torch.channels_last)


@pytest.mark.parametrize("name", NETWORKS)
def test_an_adapted_network_has_the_same_gradients(name):
    plain, adapted, images = twins(name)
    torch.testing.assert_close(*(gradients(one.double(), images.double()) for one in (adapted, plain)))


@pytest.mark.parametrize("name", NETWORKS)
def test_in_bf16_it_rounds_no_worse_than_the_plain_one(name):
    plain, adapted, images = twins(name)
    exact = gradients(plain, images)
    ours, theirs = ((gradients(one, images, halved=True) - exact).norm() for one in (adapted, plain))
    assert ours < 1.5 * theirs
