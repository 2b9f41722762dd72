"""Rewrites that keep a network's results and avoid faults of the dynamo exporter."""

from itertools import pairwise

from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval


class SpatialMean(nn.Module):
    def forward(self, images: Tensor) -> Tensor:
        return images.mean((2, 3), keepdim=True)


def fold_batch_norms(model: nn.Module) -> None:
    """Fold each plain batch norm into the convolution declared just before it.

    onnxscript 0.5 names a folded bias after the convolution's input, so two convolutions of one
    input (a ResNet block and its shortcut) silently end up with the same bias.
    """
    for parent in list(model.modules()):
        for (conv_name, conv), (norm_name, norm) in pairwise(list(parent.named_children())):
            # Not isinstance: timm's subclass also applies an activation.
            if isinstance(conv, nn.Conv2d) and type(norm) is nn.BatchNorm2d:
                setattr(parent, conv_name, fuse_conv_bn_eval(conv, norm))
                setattr(parent, norm_name, nn.Identity())


def pool_by_mean(model: nn.Module) -> None:
    """Global pooling of ConvNeXt's channels-last tensor restrides it, which exports as a Loop."""
    for parent in list(model.modules()):
        for name, child in list(parent.named_children()):
            if isinstance(child, nn.AdaptiveAvgPool2d) and child.output_size == 1:
                setattr(parent, name, SpatialMean())
