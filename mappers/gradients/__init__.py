"""The derivatives that Paddle's autograd adds to a model.

`grad` is the gradient of an op's result. A `*_double_grad` op differentiates a `*_grad` op: `ddx` and `ddy`
are the gradients of that op's results, and its own last result is the gradient of `grad`.
"""
