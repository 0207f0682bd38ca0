"""Methods whose arguments and results differ from their form in WIT."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar, cast

from alongside import _native
from alongside._calls.future import Future
from alongside._calls.method import Method, Origin
from alongside._errors import Error

_Self = TypeVar("_Self", bound="ConvertingMethod")


def explaining(work: Callable[[], Any], explain: Callable[[Error], Error]) -> Any:
    """Does `work`, and raises what `explain` gives in place of its error."""
    try:
        return work()
    except Error as error:
        explained = explain(error)
    try:
        raise explained
    finally:
        del explained  # Its traceback holds this frame, so the object would outlive its last use.


class ConvertingMethod(Method):
    """A subclass overrides `_to_wit`, `_from_wit` and `_explain`."""

    _single: bool
    _object: _native.Object | None

    @classmethod
    def _of(
        cls: type[_Self],
        native: _native.Callable,
        origin: Origin,
        owner: _native.Object | None,
        single: bool,
    ) -> _Self:
        self: Any = cls(native, origin)
        self._object, self._single = owner, single
        return cast(_Self, self)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        args, kwargs = self._to_wit(args, kwargs)
        result = explaining(lambda: Method.__call__(self, *args, **kwargs), self._explain)
        return self._from_wit(result, self._single)

    def submit(self, /, *args: Any, **kwargs: Any) -> Future:
        future = _ConvertingFuture(self._submit(*self._to_wit(args, kwargs)), self._origin.context)
        future._method = self
        return future

    def options(self, **options: Any) -> Any:
        return self._like(super().options(**options), self._single)

    def _then(
        self,
        step: Callable[[_native.Callable], _native.Callable],
        ids: int | tuple[int, ...] | None,
    ) -> Any:
        single = self._single if ids is None else isinstance(ids, int)
        return self._like(super()._then(step, ids), single)

    def _like(self, plain: Method, single: bool) -> Any:
        """`plain`, converted as this method is."""
        made = type(self)(plain._callable, plain._origin)
        vars(made).update(vars(self), _callable=plain._callable, _origin=plain._origin)
        vars(made)["_single"] = single
        return made

    def _sibling(self, name: str) -> Method:
        """Another export of the same instances, whose devices are not named yet."""
        origin = self._origin
        if self._object is not None:
            native = self._object.method(name)
        else:
            assert origin.component is not None
            path = origin.signature.lookup_name.removesuffix(origin.signature.name) + name
            native = origin.component.find_function(path, origin.options or {})
        return Method(native, Origin(origin.context, native.signature()))

    def _explain(self, error: Error) -> Error:
        """The error that the user sees for one of its calls."""
        return error

    def _promises_one_array(self) -> bool:
        """Whether a result with one promised array is that array alone."""
        return True


class _ConvertingFuture(Future):
    _method: Any
    _results: tuple[Any, ...] = ()

    def result(self, timeout: float | None = None) -> Any:
        # A stream must be made only once, as dropping it closes its generator.
        if not self._results:
            result = explaining(lambda: Future.result(self, timeout), self._method._explain)
            self._results = (self._method._from_wit(result, self._method._single),)
        return self._results[0]

    def per_device(self, timeout: float | None = None) -> list[Any]:
        return list(map(self._own, super().per_device(timeout)))

    def gather(self, timeout: float | None = None) -> list[Any]:
        return [self._method._from_wit(each, True) for each in super().gather(timeout)]

    def _own(self, outcome: Any) -> Any:
        if isinstance(outcome, Error):
            return self._method._explain(outcome)
        try:
            return self._method._from_wit(outcome, True)
        except Error as error:
            return error

    def _as_argument(self) -> Any:
        return super()._as_argument() if self._method._promises_one_array() else self.result()
