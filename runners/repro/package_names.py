"""Map a module's name to the distribution that provides it."""

from packaging.utils import canonicalize_name

WITH_TORCH = ("torch", "functorch", "torchgen")
_OTHER_NAMES = {
    "absl": "absl-py",
    "attr": "attrs",
    "bs4": "beautifulsoup4",
    "cv2": "opencv-python-headless",
    "dateutil": "python-dateutil",
    "dotenv": "python-dotenv",
    "faiss": "faiss-cpu",
    "fla": "flash-linear-attention",
    "git": "gitpython",
    "hydra": "hydra-core",
    "ignite": "pytorch-ignite",
    "mpl_toolkits": "matplotlib",
    "open_clip": "open-clip-torch",
    "ot": "pot",
    "PIL": "pillow",
    "pina": "pina-mathlab",
    "pkg_resources": "setuptools",
    "pyro": "pyro-ppl",
    "pywt": "pywavelets",
    "skimage": "scikit-image",
    "sklearn": "scikit-learn",
    "whisper": "openai-whisper",
    "yaml": "pyyaml",
}

# Modules that come from the package of the same name.
_SAME_NAMES = {
    *("numpy", "scipy", "pandas", "matplotlib", "sympy", "networkx", "numba", "h5py", "tqdm"),
    *("requests", "psutil", "packaging", "pytest", "hypothesis", "typing_extensions", "rich"),
    *("torchvision", "torchaudio", "torchao", "torchmetrics", "torchrl", "tensordict", "triton"),
    *("transformers", "diffusers", "accelerate", "peft", "safetensors", "huggingface_hub", "timm"),
    *("lightning", "pytorch_lightning", "torch_geometric", "torch_scatter", "einops", "kornia"),
    *("onnx", "onnxruntime", "onnxscript", "jax", "tensorflow", "keras", "pytensor", "omegaconf"),
}


def is_well_known(module: str) -> bool:
    return module in _OTHER_NAMES or module in _SAME_NAMES


def distribution_of(module: str) -> str:
    """Return the distribution that provides a module. If unknown, guess the module's own name."""
    return _OTHER_NAMES.get(module) or canonicalize_name(module)
