"""For type checkers: what `attention` returns, on arrays and on tensors alike."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Literal, Protocol, overload

from ._arrays import Array, Kind
from ._options import Options

if TYPE_CHECKING:
    from typing_extensions import Unpack


class Attention(Protocol):
    @overload
    def __call__(
        self,
        q: Kind,
        k: Array,
        v: Array,
        *,
        return_lse: Literal[False] = ...,
        return_weights: Literal[False] = ...,
        **options: Unpack[Options],
    ) -> Kind: ...

    @overload
    def __call__(
        self,
        q: Kind,
        k: Array,
        v: Array,
        *,
        return_lse: Literal[True],
        return_weights: Literal[False] = ...,
        **options: Unpack[Options],
    ) -> tuple[Kind, Kind]: ...

    @overload
    def __call__(
        self,
        q: Kind,
        k: Array,
        v: Array,
        *,
        return_lse: Literal[False] = ...,
        return_weights: Literal[True],
        **options: Unpack[Options],
    ) -> tuple[Kind, Kind]: ...

    @overload
    def __call__(
        self,
        q: Kind,
        k: Array,
        v: Array,
        *,
        return_lse: Literal[True],
        return_weights: Literal[True],
        **options: Unpack[Options],
    ) -> tuple[Kind, Kind, Kind]: ...

    @overload
    def __call__(
        self,
        q: Kind,
        k: Array,
        v: Array,
        *,
        return_lse: bool = ...,
        return_weights: bool = ...,
        **options: Unpack[Options],
    ) -> Any: ...


def with_result_types(function: Callable[..., Any]) -> Attention:
    return function
