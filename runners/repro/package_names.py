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


def distribution_of(module: str) -> str:
    """Return the distribution that provides a module. If unknown, guess the module's own name."""
    return _OTHER_NAMES.get(module) or canonicalize_name(module)
