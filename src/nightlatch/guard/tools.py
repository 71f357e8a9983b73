"""Wraps a Python function so that every call to it goes through the gate."""

import asyncio
import functools
import inspect
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from nightlatch.approvals.previews import Declared, Preview
from nightlatch.guard.admission import Answer
from nightlatch.guard.arguments import named_arguments
from nightlatch.guard.calling import Caller, calling_as, failing_closed, log
from nightlatch.guard.receipts import Repeated
from nightlatch.model.calls import SHELL, Call
from nightlatch.model.effects import Level

Function = Callable[..., Any]


@dataclass(frozen=True)
class _Admitted:
    call: Call
    declared: Declared
    answer: Answer
    args: tuple[Any, ...]
    kwargs: dict[str, Any]


@dataclass(frozen=True)
class GuardedTool:
    caller: Caller
    function: Function
    name: str
    declared: Declared
    preview: Function | None
    only: str
    """The keyword parameter that receives the items to touch. The agent never sees it."""

    def wrap(self) -> Function:
        function = self.function
        if _is(inspect.isgeneratorfunction, function) or _is(inspect.isasyncgenfunction, function):
            raise TypeError(f"{self.name} is a generator, which would act after its call had been recorded.")
        if self.only and (self.preview is None or self.only not in inspect.signature(function).parameters):
            raise TypeError(f"only={self.only!r} must name a parameter of {self.name}, and needs a preview.")

        def guarded(*args: Any, **kwargs: Any) -> Any:
            return self._call(args, kwargs)

        async def guarded_async(*args: Any, **kwargs: Any) -> Any:
            return await self._call_async(args, kwargs)

        wrapper: Any = guarded_async if _is(inspect.iscoroutinefunction, function) else guarded
        # Not functools.wraps, which would leave the bare function within reach as `__wrapped__`.
        wrapper.__name__ = wrapper.__qualname__ = self.name
        wrapper.__module__, wrapper.__doc__ = function.__module__, function.__doc__
        wrapper.__signature__ = signature = self._signature
        annotations = {name: parameter.annotation for name, parameter in signature.parameters.items()}
        annotations["return"] = signature.return_annotation
        wrapper.__annotations__ = {
            name: kind for name, kind in annotations.items() if kind is not signature.empty
        }
        return wrapper  # type: ignore[no-any-return]

    @functools.cached_property
    def _signature(self) -> inspect.Signature:
        signature = inspect.signature(self.function)
        with suppress(NameError):  # frameworks cannot resolve string annotations without the tool's globals
            signature = inspect.signature(self.function, eval_str=True)
        return signature.replace(parameters=[p for p in signature.parameters.values() if p.name != self.only])

    def _call(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        bound = self._signature.bind(*args, **kwargs)
        with failing_closed():
            preview = self.preview and self.preview(*args, **kwargs)
        try:
            admitted = self._admit(bound, args, kwargs, preview)
        except Repeated as repeated:
            return repeated.result
        try:
            with calling_as(""):  # a tool that calls other tools must not hand them its id
                result = self.function(*admitted.args, **admitted.kwargs)
        except Exception as error:
            self._finish(admitted, None, error)
            raise
        self._finish(admitted, result, None)
        return result

    async def _call_async(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        bound = self._signature.bind(*args, **kwargs)
        with failing_closed():
            preview = self.preview and self.preview(*args, **kwargs)
            preview = await preview if inspect.isawaitable(preview) else preview
        try:
            admitted = await asyncio.to_thread(self._admit, bound, args, kwargs, preview)
        except Repeated as repeated:
            return repeated.result
        try:
            with calling_as(""):
                result = await self.function(*admitted.args, **admitted.kwargs)
        except Exception as error:
            await asyncio.to_thread(self._finish, admitted, None, error)
            raise
        await asyncio.to_thread(self._finish, admitted, result, None)
        return result

    def _admit(
        self, bound: inspect.BoundArguments, args: tuple[Any, ...], kwargs: dict[str, Any], preview: object
    ) -> _Admitted:
        with failing_closed():
            if self.preview and not isinstance(preview, Preview):
                raise TypeError(
                    f"the preview of {self.name} returned {type(preview).__name__}, not a Preview"
                )
            declared = (
                replace(self.declared, preview=preview) if isinstance(preview, Preview) else self.declared
            )
            call = self.caller.call(self.name, named_arguments(bound))
        answer = self.caller.admit(
            call, declared, () if self.name == SHELL else (declared.effect(self.name),)
        )
        if self.only and declared.preview:
            kwargs = {
                **kwargs,
                self.only: list(declared.preview.items if answer.only is None else answer.only),
            }
        return _Admitted(call, declared, answer, args, kwargs)

    def _finish(self, admitted: _Admitted, result: object, error: Exception | None) -> None:
        if self.declared.undo and error is None and admitted.answer.verdict.level > Level.L0:
            self._keep_for_undo(admitted, result)
        self.caller.finish(admitted.call, admitted.declared, admitted.answer, result, error)

    def _keep_for_undo(self, admitted: _Admitted, result: object) -> None:
        try:
            self.caller.channel.keep_for_undo(admitted.answer.id, result, admitted.args, admitted.kwargs)
        except Exception:
            log.exception("Nightlatch could not keep what the undo of %s needs.", self.name)


def _is(sort: Callable[[object], bool], function: Function) -> bool:
    """An object that can be called is of the sort that its `__call__` is."""
    return sort(function) or sort(type(function).__call__)
