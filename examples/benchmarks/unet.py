"""A small U-Net, trained from scratch for about a minute on one core. Needs torch.

Images are standardised mostly by their own mean and deviation, and training crops are turned,
mirrored and relit.
"""

from itertools import pairwise

import numpy as np
import torch
from torch import nn
from torch.nn import functional

STEPS, BATCH, CROP = 2500, 6, 80
WIDTHS = (16, 16, 32, 32, 48)


def block(inputs, outputs):
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, 3, padding=1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU()
    )


class UNet(nn.Module):
    def __init__(self, n_channels, n_classes):
        super().__init__()
        pairs = list(pairwise(WIDTHS))
        deeper = [nn.Sequential(block(a, b), block(b, b)) for a, b in pairs]
        self.down = nn.ModuleList([block(n_channels, WIDTHS[0]), *deeper])
        self.narrow = nn.ModuleList(nn.Conv2d(b, a, 1) for a, b in pairs)
        self.up = nn.ModuleList(block(a, a) for a, _ in pairs)
        self.out = nn.Conv2d(WIDTHS[0], n_classes, 1)

    def forward(self, x):
        x, skips = x.contiguous(memory_format=torch.channels_last), []
        for level, down in enumerate(self.down):
            skips.append(x := down(functional.avg_pool2d(x, 2) if level else x))
        for skip, narrow, up in reversed(list(zip(skips, self.narrow, self.up, strict=False))):
            x = up(skip + functional.interpolate(narrow(x), skip.shape[2:], mode="bilinear"))
        return self.out(x)


def train(task):
    """Returns a function from an image to its label map."""
    mean, spread = (
        float(np.mean([f(image) for image in task.train_images])) for f in (np.mean, np.std)
    )

    def prepare(image):
        x = np.atleast_3d(image).astype(np.float32)
        return torch.tensor(
            (x - 0.75 * x.mean() - 0.25 * mean) / (0.75 * x.std() + 0.25 * spread)
        ).permute(2, 0, 1)

    images, maps = (
        [prepare(i) for i in task.train_images],
        [torch.tensor(m) for m in task.train_maps],
    )
    n_classes = max(m.max() for m in task.train_maps) + 1
    places = [
        np.concatenate(
            [
                np.insert(np.argwhere(m == label), 0, i, axis=1)
                for i, m in enumerate(task.train_maps)
            ]
        )
        for label in range(n_classes)
    ]
    counts, rng = np.array([len(p) for p in places]), np.random.default_rng(0)

    def crop(label):
        index, *centre = places[label][rng.integers(counts[label])]
        top, left = (
            np.clip(at - rng.integers(15, 65), 0, n - CROP)
            for at, n in zip(centre, maps[index].shape, strict=True)
        )
        turns, square = int(rng.integers(4)), np.s_[..., top : top + CROP, left : left + CROP]
        x, y = images[index][square].rot90(turns, (1, 2)), maps[index][square].rot90(turns)
        if rng.random() < 0.5:
            x, y = x.flip(2), y.flip(1)
        return x * float(np.exp(0.2 * rng.normal())) + 0.2 * float(rng.normal()), y

    torch.manual_seed(0)
    network = UNet(len(images[0]), n_classes).to(memory_format=torch.channels_last)
    optimiser = torch.optim.AdamW(network.parameters(), 1e-2, weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, 1e-2, total_steps=STEPS, pct_start=0.15
    )
    weights = torch.tensor((counts / counts.sum()) ** -0.15, dtype=torch.float32)
    for _ in range(STEPS):
        labels = rng.choice(n_classes, BATCH, p=counts**0.5 / (counts**0.5).sum())
        x, y = map(torch.stack, zip(*map(crop, labels), strict=True))
        optimiser.zero_grad()
        functional.cross_entropy(network(x), y, weights, ignore_index=-1).backward()
        optimiser.step()
        schedule.step()
    network.eval()
    return torch.no_grad()(lambda image: network(prepare(image)[None])[0].argmax(0).numpy())
