"""Write the files of torch, NumPy and safetensors without them. A repro imports a copy of this."""

import array
import json
import pickle
import sys
import types
import zipfile

torch_utils = sys.modules["torch_utils"] = types.ModuleType("torch_utils")
exec("def _rebuild_tensor_v2(): ...\nclass FloatStorage: ...", vars(torch_utils))


class Tensor:
    def __init__(self, values):
        self.values = array.array("f", values)

    def __reduce__(self):
        return torch_utils._rebuild_tensor_v2, (self.values, 0, (len(self.values),), (1,), False)


def save_torch(state, path):
    storages = []

    class Pickler(pickle.Pickler):
        def persistent_id(self, value):
            if not isinstance(value, array.array):
                return None
            storages.append(value)
            return "storage", torch_utils.FloatStorage, str(len(storages)), "cpu", len(value)

    with zipfile.ZipFile(path, "w") as archive:
        with archive.open("archive/data.pkl", "w") as file:
            Pickler(file, protocol=2).dump(state)
        for number, values in enumerate(storages, 1):
            archive.writestr(f"archive/data/{number}", values.tobytes())


def save_numpy(values, path):
    header = repr({"descr": "<f4", "fortran_order": False, "shape": (len(values),)}).encode()
    _write(path, b"\x93NUMPY\1\0" + len(header).to_bytes(2, "little") + header, values)


def save_safetensors(values, path):
    entry = {"dtype": "F32", "shape": [len(values)], "data_offsets": [0, 4 * len(values)]}
    header = json.dumps({"w": entry}).encode()
    _write(path, len(header).to_bytes(8, "little") + header, values)


def _write(path, header, values):
    with open(path, "wb") as file:  # noqa: PTH123 - pathlib is slow to import
        file.write(header + array.array("f", values).tobytes())
