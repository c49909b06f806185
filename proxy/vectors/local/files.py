"""Finds a model's files in a folder or in the Hugging Face cache, and downloads them if it may."""

import contextlib
import io
from collections.abc import Callable
from pathlib import Path
from typing import Any

from proxy.vectors.backend import Progress, Unavailable
from proxy.vectors.local.protocol import Spec

_WEIGHTS = "onnx/model_quantized.onnx"
_WEIGHTS_IN_FOLDER = (_WEIGHTS, "model_quantized.onnx", "onnx/model.onnx", "model.onnx")
_TOKENIZER = "tokenizer.json"
_PERCENT_STEP = 20


def local_first[Found](spec: Spec, progress: Progress, get: Callable[[bool], Found]) -> Found:
    """`get` takes whether to keep to local files. A model that is here already causes no request."""
    if Path(spec.source).is_absolute():
        return get(True)
    with contextlib.suppress(OSError, ValueError):
        return get(True)
    if not spec.may_download:
        raise Unavailable(f"{spec.source} is not in the Hugging Face cache, and vectors.download is false")
    progress("downloading")
    try:
        return get(False)
    except Exception as error:
        cause: BaseException = error
        while cause.__cause__:
            cause = cause.__cause__
        reason = str(cause).strip().partition("\n")[0][:200] or type(cause).__name__
        raise Unavailable(f"{spec.source} could not be fetched from Hugging Face ({reason})") from error


def is_cached(name: str) -> bool:
    """By the cache's documented layout: asking the library would cost a process at every start."""
    from huggingface_hub.constants import HF_HUB_CACHE

    snapshots = Path(HF_HUB_CACHE, "models--" + name.replace("/", "--"), "snapshots").glob("*")
    return any((snapshot / _WEIGHTS).exists() and (snapshot / _TOKENIZER).exists() for snapshot in snapshots)


def onnx_files(spec: Spec, progress: Progress) -> tuple[Path, Path]:
    """The weights and the tokenizer."""
    if (folder := Path(spec.source)).is_absolute():
        weights = next(filter(Path.is_file, map(folder.joinpath, _WEIGHTS_IN_FOLDER)), None)
        if not weights or not (folder / _TOKENIZER).is_file():
            raise Unavailable(f"{folder} must hold {_TOKENIZER} and one of {', '.join(_WEIGHTS_IN_FOLDER)}")
        return weights, folder / _TOKENIZER

    from huggingface_hub import hf_hub_download

    def get(name: str, is_local: bool, report: Progress) -> Path:
        return Path(hf_hub_download(spec.source, name, local_files_only=is_local, tqdm_class=_bar(report)))

    return local_first(spec, progress, lambda local: (get(_WEIGHTS, local, progress), get(_TOKENIZER, local, _ignore)))


def _ignore(_: str) -> None:
    pass


def _bar(progress: Progress) -> Any:
    """A progress bar that reports in lines, which a log and /health can show."""
    from tqdm import tqdm  # type: ignore[import-untyped, unused-ignore]

    class Bar(tqdm):  # type: ignore[misc, type-arg, unused-ignore]
        def __init__(self, **options: Any) -> None:
            super().__init__(total=options.get("total"), initial=options.get("initial", 0), file=io.StringIO())
            self._reported = 0

        def update(self, n: float | None = 1) -> None:
            self.n += n or 0
            percent = int(100 * self.n / self.total) if self.total else 0
            if percent // _PERCENT_STEP > self._reported // _PERCENT_STEP:
                self._reported = percent
                progress(f"downloading, {percent}% of {self.total / 1e6:.0f} MB")

    return Bar
