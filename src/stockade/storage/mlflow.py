"""Finds the model's own file in a folder that MLflow wrote, without MLflow."""

from pathlib import Path

from stockade._util.errors import InputError
from stockade._util.formatting import listed, printable

# For each flavour, the key under which it names its file.
_FILE_KEYS = {
    "sklearn": "pickled_model",
    "lightgbm": "data",
    "xgboost": "data",
    "catboost": "data",
    "onnx": "data",
}


def model_file_at(path: Path) -> Path:
    """The file that an `MLmodel` names, given it or its folder; any other file as it is."""
    if path.is_dir():
        return _named_in(path)
    return _named_in(path.parent) if path.name == "MLmodel" and path.is_file() else path


def _named_in(folder: Path) -> Path:
    """The folder's code and its environment are not used."""
    if not (folder / "MLmodel").is_file():
        raise InputError("this is a directory, and has no MLmodel file as MLflow's models do")
    flavours = _flavours(_inside(folder, "MLmodel"))
    for flavour, key in _FILE_KEYS.items():
        if isinstance(settings := flavours.get(flavour), dict):
            if not isinstance(name := settings.get(key), str):
                raise InputError(f"MLmodel names no file for its {flavour} flavour")
            return _inside(folder, name)
    raise InputError(
        f"the MLflow model has the flavours {printable(listed(list(map(str, flavours))))}; "
        f"only these are read: {', '.join(_FILE_KEYS)}"
    )


def _flavours(path: Path) -> dict[object, object]:
    try:
        import yaml
    except ImportError:
        raise InputError("an MLflow model needs PyYAML: pip install pyyaml") from None
    try:
        description = yaml.safe_load(path.read_bytes())
    except yaml.YAMLError as error:
        raise InputError("MLmodel is damaged: it is not plain YAML") from error
    flavours = description.get("flavors") if isinstance(description, dict) else None
    if not (flavours and isinstance(flavours, dict)):
        raise InputError("MLmodel is damaged: it lists no flavours")
    return flavours


def _inside(folder: Path, name: str) -> Path:
    path = (folder / name).resolve()
    if not path.is_relative_to(folder.resolve()):
        raise InputError(f"{printable(name)} leads out of the model's folder, and is not read")
    if not path.is_file():
        raise InputError(f"the model's folder has no file {printable(name)}")
    return path
