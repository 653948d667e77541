from typing import Literal, Self

import numpy as np
import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor, nn

from ..trainers.images import upload
from ..trainers.rows import Rows
from ..trainers.step import Adam
from ..trainers.workbench import Workbench
from .base import Context, fitting_neighbours
from .convolutions import downward, flat_size, upward
from .generative import Generative, Learner, as_pixels, centred, restore, run_stored
from .smote import draw_pairs


class DeepSmote(Generative):
    """SMOTE between an autoencoder's codes of minority images (Dablain, Krawczyk and Chawla, 2022)."""

    name = "deep_smote"

    latent: int = Field(default=600, ge=1, le=4096)
    neighbors: int = Field(default=5, ge=1)
    penalty: Literal["none", "permutation"] = "none"
    """`permutation` also decodes each image's code against another image of its class."""

    def learns_from(self, rows: Rows) -> Rows:
        return rows

    def for_fitting(self) -> Self:
        return self.model_copy(update={"neighbors": 1})

    def _autoencoder(self, channels: int, side: int) -> nn.Sequential:
        encoder = nn.Sequential(
            downward(channels, side, self.width), nn.Linear(flat_size(side, self.width), self.latent)
        )
        return nn.Sequential(encoder, upward(self.latent, channels, side, self.width))

    def learner(self, images: Tensor, labels: np.ndarray, bench: Workbench) -> Learner:
        autoencoder = self._autoencoder(*images.shape[1:3])
        bench.compute.place(autoencoder)
        adam = Adam(autoencoder.parameters(), bench.compute)
        adam.set_rate(self.learning_rate)
        by_class = np.argsort(labels, kind="stable")
        counts = np.bincount(labels)
        order, place, size, start = (
            upload(array, bench.device)
            for array in (by_class, np.argsort(by_class), counts[labels], (counts.cumsum() - counts)[labels])
        )

        def classmates(chosen: Tensor) -> Tensor:
            shift = 1 + (torch.rand(len(chosen), device=bench.device) * (size[chosen] - 1)).long()
            return order[start[chosen] + (place[chosen] - start[chosen] + shift) % size[chosen]]

        def step(chosen: Tensor) -> Tensor:
            batch = centred(images[chosen])
            with bench.compute.autocast():
                decoded = autoencoder(batch).float()
            targets = [batch] if self.penalty == "none" else [batch, centred(images[classmates(chosen)])]
            losses = torch.stack([F.mse_loss(decoded, target) for target in targets])
            adam.descend(losses.sum())
            return losses.detach()

        names = (
            ("reconstruction_loss",) if self.penalty == "none" else ("reconstruction_loss", "penalty_loss")
        )
        return Learner(autoencoder, step, names)

    def generate(self, rows: Rows, context: Context) -> tuple[Rows, np.ndarray]:
        source, bench = context.worker.source, context.worker.bench
        minority = rows[rows.labels == rows.minority]
        rows, count = fitting_neighbours(rows, self.neighbors, len(minority) - 1)
        autoencoder = self._autoencoder(source.channels, self.side(source))
        restore(autoencoder, context)
        codes = run_stored(autoencoder[0], centred(self.small_images(minority, source, bench)), context)
        from sklearn.neighbors import NearestNeighbors

        neighbours = np.asarray(NearestNeighbors(n_neighbors=count).fit(codes.cpu().numpy()).kneighbors()[1])
        first, second, blend = (
            upload(a, bench.device) for a in draw_pairs(neighbours, rows.shortfall, context.random)
        )
        batches = codes[first].lerp(codes[second], blend[:, None]).split(1024)
        return rows, np.concatenate(
            [as_pixels(run_stored(autoencoder[1], batch, context)) for batch in batches]
        )
