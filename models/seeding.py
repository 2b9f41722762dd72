"""Generated weights under which a wrong kernel anywhere in the network shows in the output.

Default initialisation does not give that: MobileNet's signal dies out, ResNet's and ConvNeXt's
residual branches are scaled to nothing, and every bias is zero.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from .request import RecipeError

BIAS_SPREAD = 0.1
# Residual branches add up, so each must be smaller than the stream it joins.
BRANCH_GAIN = 0.3
ACTIVATION_RANGE = (0.1, 10.0)
MIN_INPUT_DEPENDENCE = 0.1
MIN_VARIANCE = 1e-10


def generator(seed: int) -> torch.Generator:
    return torch.Generator().manual_seed(seed)


def seed(
    model: nn.Module, batch: Sequence[Tensor], branch_ends: tuple[str, ...] = (), shift: float = 0
) -> None:
    """Draw every parameter, then fit scales and batch-norm statistics to `batch`.

    `branch_ends` are the name suffixes of the modules that end a residual branch. `shift` is added to
    each batch norm's output: without residuals, rectifiers that cut at the mean magnify rounding.
    """
    model.eval().requires_grad_(False)
    random = generator(0)
    branches = {module for name, module in model.named_modules() if name.endswith(branch_ends)}
    for name, parameter in model.named_parameters():
        noise = torch.randn(parameter.shape, generator=random)
        if "bias" in name:
            parameter.copy_(BIAS_SPREAD * noise)
        elif name.endswith("gamma"):  # ConvNeXt's layer scale.
            parameter.copy_(BRANCH_GAIN * (1 + 0.1 * noise))
        elif parameter.ndim == 1:
            parameter.copy_(1 + 0.1 * noise)
        else:
            parameter.copy_(noise * parameter[0].numel() ** -0.5)

    def calibrate(module: nn.Module, inputs: tuple[Tensor, ...], output: Tensor) -> Tensor:
        if isinstance(module, nn.BatchNorm2d):
            _fit_statistics(module, inputs[0])
            module.bias.add_(shift)
        elif _is_projection(module) and module.bias is not None:
            _standardise(module, output)
        else:
            return output
        if module in branches:
            module.weight.mul_(BRANCH_GAIN)
            module.bias.mul_(BRANCH_GAIN)
        # Later layers must see the corrected output; that is what makes one pass enough.
        return module.forward(*inputs)

    with torch.no_grad(), _watching(model, calibrate):
        model(*batch)


def verify(model: nn.Module, first: Sequence[Tensor], second: Sequence[Tensor]) -> None:
    """Fail unless activations stay near 1 and two inputs of one shape give clearly different outputs."""
    names = {module: name for name, module in model.named_modules()}
    low, high = ACTIVATION_RANGE

    def check(module: nn.Module, _: tuple[Tensor, ...], output: Tensor) -> Tensor:
        if not low <= (size := _rms(output)) <= high:
            raise RecipeError(f"seeded weights give {names[module]} an RMS of {size:.3g}, far from 1")
        return output

    with torch.no_grad(), _watching(model, check):
        a, b = (_main_output(model(*batch)) for batch in (first, second))
    if not (change := _rms(a - b) / _rms(a)) >= MIN_INPUT_DEPENDENCE:
        raise RecipeError(f"with seeded weights, another input changes the output by only {change:.2%}")


def require_finite(output: Tensor) -> Tensor:
    """Engines would agree on NaN, whatever they computed."""
    if not output.isfinite().all():
        raise RecipeError("with seeded weights, its output is not finite")
    return output


def _is_projection(module: nn.Module) -> bool:
    # GPT-2's linear layers are of transformers' own class Conv1D.
    return isinstance(module, nn.Conv2d | nn.Linear) or type(module).__name__ == "Conv1D"


def _fit_statistics(norm: nn.BatchNorm2d, values: Tensor) -> None:
    variance, mean = torch.var_mean(values, dim=(0, 2, 3))
    norm.running_mean.copy_(mean)
    # The floor stops a nearly constant channel from amplifying rounding errors.
    norm.running_var.copy_(variance + 0.1 * variance.mean())


def _standardise(projection: nn.Module, output: Tensor) -> None:
    """Remove the part of the output that all inputs share, which otherwise grows with depth."""
    channels_last = output.movedim(1, -1) if isinstance(projection, nn.Conv2d) else output
    variance, mean = torch.var_mean(channels_last.flatten(0, -2) - projection.bias, dim=0)
    # All inputs share the whole of it, as where a class token is projected.
    if not variance.mean() > MIN_VARIANCE:
        return
    scale = variance.mean().rsqrt()
    projection.weight.mul_(scale)
    projection.bias.sub_(mean * scale)


@contextmanager
def _watching(
    model: nn.Module, hook: Callable[[nn.Module, tuple[Tensor, ...], Tensor], Tensor]
) -> Iterator[None]:
    handles = [
        module.register_forward_hook(hook)
        for module in model.modules()
        if _is_projection(module) or isinstance(module, nn.BatchNorm2d | nn.LayerNorm)
    ]
    try:
        yield
    finally:
        for handle in handles:
            handle.remove()


def _main_output(result: Tensor | tuple[Tensor, ...]) -> Tensor:
    return result[0] if isinstance(result, tuple) else result


def _rms(values: Tensor) -> float:
    return float(values.square().mean().sqrt())
