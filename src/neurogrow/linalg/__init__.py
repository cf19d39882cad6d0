"""Block pseudo-inverse, Gram sums and damped solves."""

from neurogrow.linalg.block_pinv import BlockPinv, SplitStep

__all__ = ["BlockPinv", "SplitStep"]
