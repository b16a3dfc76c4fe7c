"""The examples that end each command's help. They run as they are in a checkout of the project."""

EXAMPLES = {
    "convert": """
# Write classifier.onnx in the current folder.
paddle2onnx-py convert models/pir/classifier
# Choose the file, the opset and the shape of the input.
paddle2onnx-py convert models/pir/classifier -o fixed.onnx --opset 13 --input-shape image=1,3,224,224
# Write the file for TensorRT.
paddle2onnx-py convert models/pir/classifier -o engine.onnx --target tensorrt
# Use float16, and keep the result only if it matches Paddle.
paddle2onnx-py convert models/pir/classifier -o half.onnx --fp16 --verify
""",
    "verify": """
# Convert a model, and compare the file with Paddle.
paddle2onnx-py convert models/pir/refiner -o refiner.onnx
paddle2onnx-py verify models/pir/refiner refiner.onnx
# Choose the tolerance, and write a page that shows where the error grows.
paddle2onnx-py verify models/pir/refiner refiner.onnx --rtol 0.001 --report refiner.html
""",
    "batch": """
# Convert every model under models/pir/ into the same tree under onnx/.
paddle2onnx-py batch models/pir -o onnx
# Use two processes and opset 13, and record the outcome of each model.
paddle2onnx-py batch models/pir -o onnx13 --jobs 2 --opset 13 --report report.json
""",
    "inspect": """
# Show the inputs, outputs and ops, and whether the model converts.
paddle2onnx-py inspect models/pir/classifier
# List the names that --inputs, --outputs and --set-weight take.
paddle2onnx-py inspect models/pir/classifier --tensors
""",
    "merge": """
# Make two files, and join them into one whose input features_only chooses the second.
paddle2onnx-py convert models/pir/classifier -o first.onnx
paddle2onnx-py convert models/pir/classifier -o second.onnx --outputs flatten_0
paddle2onnx-py merge first.onnx second.onnx -o both.onnx --switch features_only
""",
    "ops": """
# List each op with its family.
paddle2onnx-py ops
# Print the same for a script.
paddle2onnx-py ops --json
""",
    "split": """
# Write parts/body.onnx and parts/head.onnx. An empty list means the saved inputs or outputs.
paddle2onnx-py split models/pir/classifier -o parts --function body=:flatten_0 --function head=flatten_0:
""",
    "compat": """
# The command line of paddle2onnx, with only the name of the program changed.
paddle2onnx-py --model_dir models/legacy/classifier --save_file classifier.onnx --opset_version 13
""",
}
