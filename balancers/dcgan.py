import numpy as np
import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor, nn

from ..trainers.images import upload
from ..trainers.rows import Rows
from ..trainers.step import Adam
from ..trainers.workbench import Workbench
from .base import Context
from .convolutions import downward, flat_size, upward
from .generative import FEW_IMAGES, Generative, Learner, as_pixels, centred, restore, run_stored


def _initialise(module: nn.Module) -> None:
    if isinstance(module, nn.Conv2d | nn.ConvTranspose2d | nn.Linear):
        nn.init.normal_(module.weight, 0, 0.02)


class Dcgan(Generative):
    """Fills the shortfall from a GAN trained on the minority (Radford, Metz and Chintala, 2016)."""

    name = "dcgan"

    latent: int = Field(default=100, ge=1, le=4096)
    noise: float = Field(default=0.4, ge=0)
    """Added to what the discriminator sees of a minority under 64 images, on a scale of −1 to 1."""

    def learns_from(self, rows: Rows) -> Rows:
        return rows[rows.labels == rows.minority]

    def learner(self, images: Tensor, labels: np.ndarray, bench: Workbench) -> Learner:
        channels, side = images.shape[1:3]
        generator = upward(self.latent, channels, side, self.width)
        critic = nn.Sequential(
            downward(channels, side, self.width), nn.Linear(flat_size(side, self.width), 1)
        )
        for network in (generator, critic):
            bench.compute.place(network.apply(_initialise))
        for_generator, for_critic = (
            Adam(net.parameters(), bench.compute, beta=0.5) for net in (generator, critic)
        )
        for_generator.set_rate(self.learning_rate)
        for_critic.set_rate(self.learning_rate)

        # A discriminator learns a handful of images by heart, and then leaves the generator no gradient.
        noise = self.noise if len(images) < FEW_IMAGES else 0

        def judged(batch: Tensor) -> Tensor:
            with bench.compute.autocast():
                return critic(batch + noise * torch.randn_like(batch) if noise else batch).float()

        def step(chosen: Tensor) -> Tensor:
            with bench.compute.autocast():
                fake = generator(torch.randn(len(chosen), self.latent, device=bench.device))
            critic_loss = (
                F.softplus(-judged(centred(images[chosen]))) + F.softplus(judged(fake.detach()))
            ).mean()
            for_critic.descend(critic_loss)
            generator_loss = F.softplus(-judged(fake)).mean()
            for_generator.descend(generator_loss)
            return torch.stack([generator_loss, critic_loss]).detach()

        return Learner(generator, step, ("generator_loss", "discriminator_loss"))

    def generate(self, rows: Rows, context: Context) -> tuple[Rows, np.ndarray]:
        source = context.worker.source
        generator = upward(self.latent, source.channels, self.side(source), self.width)
        restore(generator, context)
        noise = context.random.standard_normal((rows.shortfall, self.latent)).astype(np.float32)
        batches = upload(noise, source.device).split(1024)
        return rows, np.concatenate([as_pixels(run_stored(generator, batch, context)) for batch in batches])
