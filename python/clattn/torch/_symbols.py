"""Lets torch.compile trace a mask function."""

from __future__ import annotations

from typing import Any

from torch.overrides import TorchFunctionMode

from .._mask_mod.trace import Symbol, find_tape


class SymbolMode(TorchFunctionMode):  # type: ignore[misc]
    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        keywords = kwargs or {}
        if find_tape((*args, *keywords.values())) is None:
            return function(*args, **keywords)
        return Symbol.__torch_function__(function, types, args, keywords)
