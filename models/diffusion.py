"""One denoising step of a latent diffusion U-Net, built like Stable Diffusion's but smaller. Seeded only."""

from pathlib import Path

import torch
from torch import Tensor, nn

from . import seeding
from .export import Shapes, export
from .request import RecipeError, Request

LATENT = (4, 64, 64)
TEXT = (77, 768)
WIDTHS = (128, 256, 512)
TIME_WIDTH, HEAD_WIDTH, GROUPS = 512, 64, 32
INPUTS: Shapes = {"latent": ("batch", *LATENT), "step": ("batch",), "text": ("batch", *TEXT)}


def normalised_convolution(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.GroupNorm(GROUPS, inputs), nn.SiLU(), nn.Conv2d(inputs, outputs, 3, padding=1))


class Attention(nn.Module):
    def __init__(self, width: int, source_width: int) -> None:
        super().__init__()
        self.heads = width // HEAD_WIDTH
        self.query = nn.Linear(width, width, bias=False)
        self.key = nn.Linear(source_width, width, bias=False)
        self.value = nn.Linear(source_width, width, bias=False)
        self.out = nn.Linear(width, width)

    def forward(self, x: Tensor, source: Tensor) -> Tensor:
        query, key, value = (
            each.view(x.shape[0], -1, self.heads, HEAD_WIDTH).transpose(1, 2)
            for each in (self.query(x), self.key(source), self.value(source))
        )
        attended = nn.functional.scaled_dot_product_attention(query, key, value)
        return self.out(attended.transpose(1, 2).reshape(x.shape[0], -1, self.heads * HEAD_WIDTH))


class Transformer(nn.Module):
    """The positions of an image attend to each other, and then to the text."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.GroupNorm(GROUPS, width)
        self.enter = nn.Linear(width, width)
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(3))
        self.to_self = Attention(width, width)
        self.to_text = Attention(width, TEXT[1])
        self.widen = nn.Linear(width, 8 * width)
        self.narrow = nn.Linear(4 * width, width)
        self.out = nn.Linear(width, width)

    def forward(self, image: Tensor, text: Tensor) -> Tensor:
        x = self.enter(self.norm(image).flatten(2).transpose(1, 2))
        normal = self.norms[0](x)
        x = x + self.to_self(normal, normal)
        x = x + self.to_text(self.norms[1](x), text)
        values, gates = self.widen(self.norms[2](x)).chunk(2, dim=-1)
        x = x + self.narrow(values * nn.functional.gelu(gates))
        return image + self.out(x).transpose(1, 2).reshape(image.shape)


class Block(nn.Module):
    """A residual block. A transformer follows it, except at the finest level."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.first = normalised_convolution(inputs, width)
        self.time = nn.Sequential(nn.SiLU(), nn.Linear(TIME_WIDTH, width))
        self.second = normalised_convolution(width, width)
        self.shortcut = nn.Identity() if inputs == width else nn.Conv2d(inputs, width, 1)
        self.transformer = Transformer(width) if width > WIDTHS[0] else None

    def forward(self, x: Tensor, time: Tensor, text: Tensor) -> Tensor:
        x = self.shortcut(x) + self.second(self.first(x) + self.time(time)[:, :, None, None])
        return self.transformer(x, text) if self.transformer else x


class Level(nn.Module):
    """One resolution, around the coarser ones."""

    def __init__(self, inputs: int, width: int, *coarser: int) -> None:
        super().__init__()
        self.down = Block(inputs, width)
        self.inner: nn.Module = Level(width, *coarser) if coarser else Block(width, width)
        self.shrink = nn.Conv2d(width, width, 3, stride=2, padding=1) if coarser else nn.Identity()
        self.grow = (
            nn.Sequential(nn.Upsample(scale_factor=2), nn.Conv2d(coarser[0], width, 3, padding=1))
            if coarser
            else nn.Identity()
        )
        self.up = nn.ModuleList([Block(2 * width, width), Block(width + inputs, width)])

    def forward(self, x: Tensor, time: Tensor, text: Tensor) -> Tensor:
        skipped = self.down(x, time, text)
        y = self.grow(self.inner(self.shrink(skipped), time, text))
        for block, earlier in zip(self.up, (skipped, x), strict=True):
            y = block(torch.cat([y, earlier], dim=1), time, text)
        return y


class Denoiser(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.time = nn.Sequential(
            nn.Linear(WIDTHS[0], TIME_WIDTH), nn.SiLU(), nn.Linear(TIME_WIDTH, TIME_WIDTH)
        )
        self.enter = nn.Conv2d(LATENT[0], WIDTHS[0], 3, padding=1)
        self.levels = Level(WIDTHS[0], *WIDTHS)
        self.leave = normalised_convolution(WIDTHS[0], LATENT[0])

    def forward(self, latent: Tensor, step: Tensor, text: Tensor) -> Tensor:
        count = WIDTHS[0] // 2
        angles = step[:, None].float() * 10000 ** (-torch.arange(count, device=step.device).float() / count)
        time = self.time(torch.cat([angles.cos(), angles.sin()], dim=1).to(latent.dtype))
        return self.leave(self.levels(self.enter(latent), time, text))


def example(batch: int, seed: int, side: int = LATENT[1]) -> list[Tensor]:
    random = seeding.generator(seed)
    return [
        torch.randn(batch, LATENT[0], side, side, generator=random),
        torch.randint(1000, (batch,), generator=random),
        torch.randn(batch, *TEXT, generator=random),
    ]


def build(request: Request) -> nn.Module:
    if not request.seeded:
        raise RecipeError("it has no published weights; pass --seeded")
    model = Denoiser()
    # Small latents fit the scales as well, in a fraction of the time.
    seeding.seed(model, example(8, 1, side=16), branch_ends=(".second.2", ".out", ".narrow"))
    seeding.verify(model, example(1, 2, side=16), example(1, 3, side=16))
    return model


def write(request: Request, path: Path) -> None:
    assert request.exporter
    export(build(request), example(2, 0), INPUTS, {"noise": INPUTS["latent"]}, request.exporter, path)
