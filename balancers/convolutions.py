"""The strided 4 × 4 stacks that both generators are built from."""

from itertools import pairwise

from torch import nn


def widths(side: int, width: int) -> list[int]:
    """The channels after each halving, down to a 4 × 4 map."""
    return [width * min(2**level, 8) for level in range(side.bit_length() - 3)]


def downward(channels: int, side: int, width: int) -> nn.Sequential:
    sizes = widths(side, width)
    layers: list[nn.Module] = [nn.Conv2d(channels, sizes[0], 4, 2, 1, bias=False), nn.LeakyReLU(0.2, True)]
    for before, after in pairwise(sizes):
        layers += [
            nn.Conv2d(before, after, 4, 2, 1, bias=False),
            nn.BatchNorm2d(after),
            nn.LeakyReLU(0.2, True),
        ]
    return nn.Sequential(*layers, nn.Flatten())


def upward(latent: int, channels: int, side: int, width: int) -> nn.Sequential:
    sizes = widths(side, width)[::-1]
    layers: list[nn.Module] = [
        nn.Linear(latent, 16 * sizes[0], bias=False),
        nn.Unflatten(1, (sizes[0], 4, 4)),
    ]
    for before, after in pairwise([*sizes, channels]):
        layers += [
            nn.BatchNorm2d(before),
            nn.ReLU(True),
            nn.ConvTranspose2d(before, after, 4, 2, 1, bias=False),
        ]
    return nn.Sequential(*layers, nn.Tanh())


def flat_size(side: int, width: int) -> int:
    return 16 * widths(side, width)[-1]
