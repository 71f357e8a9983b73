"""Wraps a Python function so that every call to it goes through the gate."""

import asyncio
import functools
import inspect
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from nightlatch.approvals.previews import Declared, Preview
from nightlatch.guard.admission import Answer
from nightlatch.guard.arguments import named_arguments
from nightlatch.guard.calling import Caller, calling_as, failing_closed, log, note_begun
from nightlatch.guard.channel import Arguments
from nightlatch.guard.companions import MissingDefaults, require_equal_copies, warn_of_other_defaults
from nightlatch.guard.contexts import lasting
from nightlatch.guard.outputs import Carrier
from nightlatch.guard.receipts import Repeated
from nightlatch.guard.surroundings import Surroundings
from nightlatch.model.calls import SHELL, Call
from nightlatch.model.effects import Level
from nightlatch.model.errors import NightlatchError
from nightlatch.undo.failures import is_mcp_error

Function = Callable[..., Any]


@dataclass(frozen=True)
class _Admitted:
    call: Call
    declared: Declared
    answer: Answer
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    for_undo: Arguments | None
    """A copy, since the tool may change what it is given."""


@dataclass(frozen=True)
class Awaited(Carrier):
    """The result of a coroutine that a plain function handed back, as one under a decorator does.

    Receipts are pickled, so this keeps its name and its module.
    """

    result: object

    def __str__(self) -> str:
        return str(self.result)

    async def again(self) -> object:
        return self.result


@dataclass(frozen=True)
class GuardedTool:
    caller: Caller
    function: Function
    name: str
    declared: Declared
    preview: Function | None
    undo: Function | None
    only: str
    """The keyword parameter that receives the items to touch. The agent never sees it."""

    def wrap(self) -> Function:
        function = self.function
        if _is_generator(function):
            raise TypeError(f"{self.name} is a generator, which would act after its call had been recorded.")
        if self.only and (self.preview is None or self.only not in inspect.signature(function).parameters):
            raise TypeError(f"only={self.only!r} must name a parameter of {self.name}, and needs a preview.")
        for role, companion in (("preview", self.preview), ("undo", self.undo)):
            if companion:
                warn_of_other_defaults(companion, self._signature, f"The {role} of {self.name}")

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
        function = self.function
        if isinstance(function, functools.partial):
            # `update_wrapper` gives one the signature of its function, so this is a bare copy.
            function = functools.partial(function.func, *function.args, **function.keywords)
        signature = inspect.signature(function)
        with suppress(NameError):  # frameworks cannot resolve string annotations without the tool's globals
            signature = inspect.signature(function, eval_str=True)
        return signature.replace(parameters=[p for p in signature.parameters.values() if p.name != self.only])

    @functools.cached_property
    def _surroundings(self) -> Surroundings:
        return Surroundings(self.function)

    @functools.cached_property
    def _previews_defaults(self) -> MissingDefaults:
        return MissingDefaults(self.preview, self.function, after_result=False)

    @functools.cached_property
    def _undos_defaults(self) -> MissingDefaults:
        return MissingDefaults(self.undo, self.function, after_result=True)

    def _previewed(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if self.preview is None:
            return None
        return self.preview(*args, **kwargs, **self._previews_defaults.used_by(args, kwargs))

    def _call(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        bound = self._signature.bind(*args, **kwargs)
        with failing_closed():
            preview = self._previewed(args, kwargs)
            if inspect.iscoroutine(preview):
                preview.close()
                raise TypeError(f"the preview of {self.name} is async, so the tool has to be async too")
        try:
            admitted = self._admit(bound, args, kwargs, preview)
        except Repeated as repeated:
            return repeated.result.again() if isinstance(repeated.result, Awaited) else repeated.result
        try:
            with calling_as(""):  # a tool that calls other tools must not hand them its id
                result = self.function(*admitted.args, **admitted.kwargs)
        except Exception as error:
            self._finish(admitted, None, error)
            raise
        if inspect.iscoroutine(result):
            return self._await(admitted, lambda: result, Awaited)
        self._finish(admitted, result, None)
        return result

    async def _call_async(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        bound = self._signature.bind(*args, **kwargs)
        with failing_closed():
            preview = self._previewed(args, kwargs)
            preview = await preview if inspect.isawaitable(preview) else preview
        try:
            admitted = await self._unless_cancelled(lambda: self._admit(bound, args, kwargs, preview))
        except Repeated as repeated:
            return repeated.result
        return await self._await(admitted, lambda: self.function(*admitted.args, **admitted.kwargs))

    async def _unless_cancelled(self, admit: Callable[[], _Admitted]) -> _Admitted:
        """The thread goes on after its task is cancelled, and may allow a call that will never start."""
        allowed = Future[_Admitted]()
        try:
            await asyncio.to_thread(lambda: allowed.set_result(admit()))
        except asyncio.CancelledError:
            never_ran = NightlatchError("Cancelled before the tool began.")
            allowed.add_done_callback(lambda it: self._finish(it.result(), None, never_ran))
            raise
        return allowed.result()

    async def _await(self, admitted: _Admitted, start: Function, keep: Function | None = None) -> Any:
        try:
            with calling_as(""):
                result = await start()
        except Exception as error:
            await asyncio.to_thread(self._finish, admitted, None, error)
            raise
        await asyncio.to_thread(self._finish, admitted, keep(result) if keep else result, None)
        return result

    def _admit(
        self, bound: inspect.BoundArguments, args: tuple[Any, ...], kwargs: dict[str, Any], preview: Any
    ) -> _Admitted:
        with failing_closed():
            if self.preview and not isinstance(preview, Preview):
                raise TypeError(
                    f"the preview of {self.name} returned {type(preview).__name__}, not a Preview"
                )
            run = self.caller.channel.run
            named, aims, unread = named_arguments(bound, self.function, self._surroundings, run)
            call = self.caller.call(self.name, named)
            for_undo = self._copy_for_undo(args, kwargs)
            declared = self.declared
            if preview or aims or unread or (declared.undo and not for_undo):
                undo = declared.undo if for_undo else {}
                declared = replace(declared, preview=preview, aims=aims, unread=unread, undo=undo)
        answer = self.caller.admit(
            call, declared, () if self.name == SHELL else (declared.effect(self.name),)
        )
        if self.only and declared.preview:
            items = declared.preview.items if answer.only is None else answer.only
            kwargs = {**kwargs, self.only: list(items)}
            for_undo = for_undo and (for_undo[0], {**for_undo[1], self.only: list(items)})
        return _Admitted(call, declared, answer, args, kwargs, for_undo)

    def _copy_for_undo(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Arguments | None:
        """None if the undo could not be called, so that the call is judged as one that has none."""
        if self.undo is None:
            return None
        if _is_generator(self.undo):
            log.warning("%s has no undo: that is a generator, so calling it would do nothing.", self.name)
            return None
        try:
            defaults = self._undos_defaults.used_by(args, kwargs)
            require_equal_copies(defaults)
            args = tuple(map(lasting, args))
            kwargs = {name: lasting(value) for name, value in kwargs.items()} | defaults
            with suppress(ValueError):  # some built-in functions have no signature
                inspect.signature(self.undo).bind(
                    None, *args, **kwargs | ({self.only: []} if self.only else {})
                )
            return self.caller.channel.copy_for_undo((args, kwargs))
        except Exception as error:  # copying runs the arguments' own code, which may raise anything
            log.warning(
                "This call of %s has no undo, which could not be given its arguments: %s", self.name, error
            )
            return None

    def _finish(self, admitted: _Admitted, result: object, error: Exception | None) -> None:
        returned = result.result if isinstance(result, Awaited) else result
        has_failed = error is not None or is_mcp_error(returned)
        if admitted.for_undo and not has_failed and admitted.answer.verdict.level > Level.L0:
            try:
                self.caller.channel.keep_for_undo(admitted.answer.id, returned, *admitted.for_undo)
            except Exception as why:
                log.error("This call of %s cannot be undone, as its result was not kept: %s", self.name, why)
        self.caller.finish(
            admitted.call, admitted.declared, admitted.answer, result, error, ok=not has_failed
        )
        note_begun(error, self.name)


def _is(sort: Callable[[object], bool], function: Function) -> bool:
    """An object that can be called is of the sort that its `__call__` is."""
    return sort(function) or sort(type(function).__call__)


def _is_generator(function: Function) -> bool:
    return _is(inspect.isgeneratorfunction, function) or _is(inspect.isasyncgenfunction, function)
