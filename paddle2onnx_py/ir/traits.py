"""Facts about a Paddle op that its mapper declares, for the code that reasons about programs."""

from enum import Flag, auto


class Trait(Flag):
    """Join several with `|`. No trait changes the converted graph, and an op may have none."""

    NONE = 0
    INTERNAL = auto()
    """It is not an op of Paddle. The parser or canonicalization adds it."""

    # Why a correct conversion may give another result than Paddle.
    RANDOM = auto()
    """It draws random numbers."""
    DISCONTINUOUS = auto()
    """A tiny change of an operand can change the result by a lot, as with `floor` or `argmax`."""
    SORTS = auto()
    """It orders its results by a score, and the order of equal scores is not defined."""
    QUANTIZES = auto()
    """It quantizes or dequantizes."""
    NEEDS_SORTED = auto()
    """Its result is not defined unless one operand rises along its last axis."""
    UNCHECKED = auto()
    """Its integer operands must fit each other in a way that Paddle does not check, as counts of rows do."""

    # Whether an axis that was saved as static can become dynamic. By default it must reach the result.
    ANY_SIZE = auto()
    """It takes any size along an axis that the result does not have, as a reduction does."""
    GATHERS = auto()
    """The second operand holds positions in the first."""
    POOLS = auto()
    """It slides a window of `kernel_size` over the spatial axes."""
    CHANNEL_WEIGHTS = auto()
    """The operands after the first have one element for each channel."""
    TRAILING_WEIGHTS = auto()
    """The operands after the first have the shape of its last axes, as with `layer_norm`."""
