"""Attention in float16, written as exports have it and with free sizes, against cuDNN's fused kernel."""

from dataclasses import dataclass, replace
from itertools import product

import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention

from benchmarks.packages import Package
from benchmarks.pool import Task

from .peers import Rival, as_reference, library_peer
from .race import Engine, Race, package_engine, race
from .settings import Settings
from .tables import Row, Table

LENGTHS = (1024, 2048, 4096, 8192)
#: The batch times the length.
TOKENS = 8192
TOLERANCE = 5e-3
OUR_RATE, THEIR_RATE = "Our TFLOP/s", "Their TFLOP/s"


@dataclass(frozen=True)
class Attention:
    width: int
    is_causal: bool
    is_grouped: bool

    def __str__(self) -> str:
        heads = f"{self.heads}{f' over {self.key_heads}' * self.is_grouped} heads"
        return f"{heads} of {self.width}{', causal' * self.is_causal}"

    @property
    def heads(self) -> int:
        return 32 if self.is_grouped else 2048 // self.width

    @property
    def key_heads(self) -> int:
        return 8 if self.is_grouped else self.heads

    def model(self) -> str:
        queries, keys = (f"float16[batch, {n}, length, {self.width}]" for n in (self.heads, self.key_heads))
        repeating = f"""
            batch = Shape<end=1>(k)
            rest = Shape<start=2>(k)
            groups = Constant<value_ints=[{self.key_heads}, {self.heads // self.key_heads}]>()
            heads = Constant<value_ints=[{self.heads}]>()
            apart = Concat<axis=0>(batch, groups, rest)
            joined = Concat<axis=0>(batch, heads, rest)
            k1 = Unsqueeze(k, third) k2 = Expand(k1, apart) keys = Reshape(k2, joined)
            v1 = Unsqueeze(v, third) v2 = Expand(v1, apart) values = Reshape(v2, joined)"""
        masking = """
            sizes = Shape(q)
            length = Gather(sizes, two)
            positions = Range(zero, length, one)
            rows = Unsqueeze(positions, second)
            columns = Unsqueeze(positions, first)
            visible = LessOrEqual(columns, rows)
            nothing = CastLike(open, q)
            lowest = CastLike(shut, q)
            mask = Where(visible, nothing, lowest)
            masked = Add(scaled, mask)"""
        return f"""
            attention ({queries} q, {keys} k, {keys} v) => ({queries} y)
            <float factor = {{{self.width**-0.5}}}, float open = {{0}}, float shut = {{-65504}},
             int64 zero = {{0}}, int64 one = {{1}}, int64 two = {{2}},
             int64[1] first = {{0}}, int64[1] second = {{1}}, int64[1] third = {{2}}> {{
                {repeating if self.is_grouped else ""}
                turned = Transpose<perm=[0, 1, 3, 2]>({"keys" if self.is_grouped else "k"})
                scores = MatMul(q, turned)
                scale = CastLike(factor, q)
                scaled = Mul(scores, scale)
                {masking if self.is_causal else ""}
                weights = Softmax<axis=-1>({"masked" if self.is_causal else "scaled"})
                y = MatMul(weights, {"values" if self.is_grouped else "v"})
            }}"""

    def __call__(self, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        with sdpa_kernel(SDPBackend.CUDNN_ATTENTION):
            return scaled_dot_product_attention(q, k, v, is_causal=self.is_causal, enable_gqa=self.is_grouped)

    def exactly(self, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        """For one head, in float32."""
        scores = q.float() @ k.float().T * self.width**-0.5
        if self.is_causal:
            scores.masked_fill_(torch.ones_like(scores, dtype=torch.bool).triu(1), -torch.inf)
        return scores.softmax(-1) @ v.float()


@dataclass(frozen=True)
class Workload:
    settings: Settings
    attention: Attention
    length: int

    @property
    def batch(self) -> int:
        return TOKENS // self.length

    def package(self) -> Package:
        workshop, attention = self.settings.workshop, self.attention
        model = workshop.written(str(attention).replace(",", "").replace(" ", "_"), attention.model())
        return Package(workshop, model, "cuda", ("--target=cuda", "--compute=f16"), seconds=3)

    def checked(self) -> list[tuple[int, int]]:
        """Positions in the batch, and heads. The scores of them all would take gigabytes."""
        return [(0, 0), (self.batch // 2, 6), (self.batch - 1, self.attention.heads - 1)]

    def rival(self) -> Rival:
        attention = self.attention
        torch.manual_seed(0)
        with as_reference(self.settings):
            q, k, v = (
                torch.randn(self.batch, heads, self.length, attention.width, device="cuda").half()
                for heads in (attention.heads, attention.key_heads, attention.key_heads)
            )
            group = attention.heads // attention.key_heads
            expected = torch.stack(
                [attention.exactly(q[b, h], k[b, h // group], v[b, h // group]) for b, h in self.checked()]
            )
        peer = library_peer(self.settings, attention, [q, k, v]) if self.settings.with_peer else None
        return Rival({"q": q, "k": k, "v": v}, expected, peer and self.narrowed(peer))

    def narrowed(self, engine: Engine) -> Engine:
        batches, heads = map(list, zip(*self.checked(), strict=True))
        return replace(engine, result=lambda: engine.result()[batches, heads])

    def measure(self, rival: Rival) -> Race:
        ours = self.narrowed(package_engine(self.package().path, rival.feed))
        result = race(ours, rival.engine, rival.expected, self.settings.with_profiles)
        flops = 4 * TOKENS * self.length * self.attention.heads * self.attention.width
        if self.attention.is_causal:
            flops //= 2
        times = {OUR_RATE: result.ours_ms, THEIR_RATE: result.theirs_ms}
        return replace(result, more={heading: flops / ms / 1e9 for heading, ms in times.items() if ms})

    def row(self) -> Row:
        name = f"{self.attention}, {self.batch} x {self.length}"
        return Row(name, [self.package()], Task(name, Workload.rival, (self,), seconds=1), self.measure)


def tables(settings: Settings) -> list[Table]:
    rows = [
        Workload(settings, Attention(width, is_causal, is_grouped), length).row()
        for is_grouped, width, is_causal, length in product((False, True), (64, 128), (False, True), LENGTHS)
    ]
    rates = [OUR_RATE, *[THEIR_RATE] * settings.with_peer]
    return [Table("Attention, batch x length", rows, TOLERANCE, settings.with_peer, rates)]
