"""Classes of ONNX ops."""


def op_types(names: str) -> frozenset[str]:
    return frozenset(names.split())


# They keep the elements and their order.
RESHAPES = op_types("Flatten Reshape Squeeze Unsqueeze")
# numpy computes them without a copy.
VIEWS = RESHAPES | op_types("Slice Transpose")
GATHERS = op_types("Gather GatherElements GatherND")
# Each element of a result is an element of the first input.
DATA_MOVEMENT = VIEWS | GATHERS | op_types("Compress DepthToSpace Expand Identity SpaceToDepth Split Tile")
# They read the shape of their input, and no element.
SHAPE_READERS = op_types("Shape Size")
# The inputs whose contents decide the shape of the result.
SHAPE_OPERANDS = {
    **dict.fromkeys(
        ["AffineGrid", "Expand", "OneHot", "Pad", "Reshape", "Split", "Tile", "TopK"], slice(1, 2)
    ),
    **dict.fromkeys(["Compress", "Resize", "Slice", "Squeeze", "Unsqueeze"], slice(1, None)),
    **dict.fromkeys(["ConstantOfShape", "NonMaxSuppression", "NonZero", "Range", "Unique"], slice(None)),
}

COMPARISONS = op_types("Equal Greater GreaterOrEqual Less LessOrEqual")
NORMS = op_types("GroupNormalization InstanceNormalization LayerNormalization RMSNormalization")
RECURRENT = op_types("GRU LSTM RNN")

RANDOM = op_types("Bernoulli Multinomial RandomNormal RandomNormalLike RandomUniform RandomUniformLike")
NONDETERMINISTIC = RANDOM | {"Dropout"}
