# What the recipes in models/ need to fetch, export and train.
channels: [conda-forge]
dependencies:
  - python=3.11
  # Raise these two together: the dynamo exporter of a newer PyTorch needs a newer onnxscript.
  - pytorch=2.10.*=cpu*
  - onnxscript=0.5
  - torchvision=*=cpu*
  - timm
  - transformers
  - huggingface_hub
  - onnx
  - onnxruntime=*=*cpu*
  - pip
  - scikit-learn
