"""Models written in the user's own Python: functions, objects and plug-ins."""

import asyncio
import inspect
import threading
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Iterator, Mapping
from concurrent.futures import Future
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import cache
from typing import Any, ClassVar, get_args

from anchor_av.core.errors import AnchorError, SetupError, UserCodeError
from anchor_av.core.requests import Reply, Request
from anchor_av.models.base import CallError, Input, Model, ModelConfig
from anchor_av.models.fingerprint import code_key
from anchor_av.models.hosted import check_parts, hosted_profile, public_address, read_key
from anchor_av.models.secrets import Secrets
from anchor_av.parsing.markup import split_thinking
from anchor_av.user_code import blamed_on, forget_files, own_traceback

_BATCH_SIZE = 8
# How long a batch waits for further requests before it goes as it is.
_FILL_SECONDS = 0.25
_starting_loop = threading.Lock()


class ModelPlugin(ABC):
    """A provider of chat models. Making one must be cheap: load weights on the first call.

    Attributes:
        name: What follows the provider in `PROVIDER/NAME`.
        options: `extra_body`, with `temperature`, `top_p`, `max_tokens` and `base_url` where set.
        key: The value of the variable that `api_key_env` names, or "".
    """

    inputs: ClassVar[tuple[Input, ...]] = ("text", "image")
    # A local model is asked one request at a time, and closed before the next model is used.
    local: ClassVar[bool] = False
    # Raise it when a change could alter a reply, or stored replies will be used in their place.
    version: ClassVar[int] = 1

    def __init__(self, name: str, options: Mapping[str, Any], key: str) -> None:
        self.name = name
        self.options = options
        self.key = key

    @abstractmethod
    def generate(self, request: Request) -> Reply:
        """Make one attempt, from any thread. Raise `CallError` to say whether to try again."""

    def close(self) -> None:  # noqa: B027
        """Free weights and connections. A later call may take them up again."""


def is_plugin(code: object) -> bool:
    """Return whether this is a subclass of `ModelPlugin`."""
    return isinstance(code, type) and issubclass(code, ModelPlugin)


class PythonModel(Model):
    """The adapter for a function, a callable, an object with `batch`, or a `ModelPlugin` subclass.

    A function or object that declares nothing gets text and pictures, one request at a time, and is
    free. It is not sent sound, since it could ignore that and still be reported as having heard it.
    """

    def __init__(
        self, name: str, config: ModelConfig, code: Any, *, from_file: bool = False
    ) -> None:
        self._code = code
        self._from_file = from_file
        if not is_plugin(code):
            # A function has no way to be told a temperature, so the report must not claim one.
            config = config.model_copy(update={"fixed_sampling": True})
        super().__init__(name, config)
        self._key = read_key(config.api_key_env) if config.api_key_env else ""
        if config.api_key_env and not self._key:
            self.missing_key = f"{name} needs a key: set {config.api_key_env}."
        self._secrets = Secrets(config.base_url or "", self._key)
        sampling = {"temperature", "top_p", "max_tokens"} - set(config.ignored)
        parameters = config.model_dump(include=sampling, exclude_none=True) | config.extra_body
        address = public_address(name, config.base_url) if config.base_url else ""
        profile = hosted_profile(config, address, parameters)
        takes_batches = not is_plugin(code) and callable(getattr(code, "batch", None))
        self.profile = replace(
            profile,
            inputs=frozenset(config.inputs or self._declared_inputs()),
            identity={**profile.identity, "version": self._version()},
            local=bool(getattr(code, "local", True)),
            batch_size=config.batch_size or self._declared_batch_size() if takes_batches else 1,
        )
        self._turn = threading.Lock() if self.profile.local else nullcontext()
        self._batches = (
            _Batches(self.profile.batch_size, self._call_batch) if takes_batches else None
        )
        self._instance = self._start(parameters) if is_plugin(code) else self._checked()

    def generate(self, request: Request) -> Reply:
        check_parts(self.name, self.profile.inputs, request)
        if not is_plugin(self._code):
            request = replace(request, max_tokens=request.max_tokens or self.config.max_tokens)
        try:
            result = self._batches.call(request) if self._batches else self._call(request)
            if isinstance(result, CallError):
                raise result
        except CallError as error:
            message = self._secrets.excerpt(error)
            raise CallError(message, error.kind, error.retry_after_seconds, error.usage) from None
        reply = self._as_reply(result)
        if reply.status == "failed":
            # If it were returned, it would be stored as an answer and never tried again.
            message = self._secrets.excerpt(reply.reason or "It failed and gave no reason.")
            raise CallError(message, usage=reply.usage)
        texts = reply.model_dump(include={"text", "thinking", "reason", "version"})
        clean = {name: self._secrets.hide_in_reply(text) for name, text in texts.items()}
        if reply.status == "answered" and not reply.text.strip():
            clean["status"] = "empty"
        return reply.model_copy(update=clean)

    def close(self) -> None:
        if self._from_file:
            # The next command runs the file again, which loads the weights as they are then.
            forget_files()
        # The `close` of any other object may be final, and that object belongs to the caller.
        if is_plugin(self._code) and self._instance is not None:
            with blamed_on(self.name):
                self._instance.close()

    def _version(self) -> object:
        with blamed_on(self.name):
            declared = getattr(self._code, "version", None)
        return code_key(self.name, self._code, declared)

    def _declared_inputs(self) -> set[Input]:
        inputs = getattr(self._code, "inputs", ModelPlugin.inputs)
        known = get_args(Input)
        if not isinstance(inputs, tuple | list | set | frozenset) or any(
            not isinstance(kind, str) or kind not in known for kind in inputs
        ):
            raise SetupError(
                f"The `inputs` of {self.name} must be a list of {', '.join(known)}, not {inputs!r}."
            )
        return {"text", *inputs}

    def _declared_batch_size(self) -> int:
        size = getattr(self._code, "batch_size", _BATCH_SIZE)
        if not isinstance(size, int) or size < 1:
            raise SetupError(f"The `batch_size` of {self.name} must be 1 or more, not {size!r}.")
        return size

    def _checked(self) -> Any:
        """Return the function or object, unless its settings would be silently ignored."""
        if self.config.extra_body or self.config.base_url:
            raise SetupError(
                f"{self.name} cannot be given `extra_body` or `base_url`. Set them in its code, "
                "or make it a ModelPlugin."
            )
        if self.config.prices and self.profile.local:
            raise SetupError(
                f"{self.name} has prices, but counts as local and free. Set `local = False` on it."
            )
        return self._code

    def _start(self, parameters: dict[str, Any]) -> Any:
        # Without its key a plug-in is never called, and might refuse to start.
        if self.missing_key:
            return None
        options = parameters | self.config.model_dump(include={"base_url"}, exclude_none=True)
        try:
            return self._code(self.config.model_id, options, self._key)
        except Exception as error:
            raise self._start_error(error) from None

    def _call(self, request: Request) -> object:
        plugin = isinstance(self._instance, ModelPlugin)
        with self._turn, self._errors():
            return _resolved((self._instance.generate if plugin else self._instance)(request))

    def _call_batch(self, requests: list[Request]) -> list[object]:
        with self._errors():
            results = _resolved(self._instance.batch(list(requests)))
        if not isinstance(results, list | tuple):
            returned = f"a value of type {type(results).__name__}"
        elif len(results) != len(requests):
            returned = f"{len(results)} replies to {len(requests)} requests"
        else:
            return list(results)
        raise UserCodeError(
            f"The `batch` method of {self.name} returned {returned}. Return a list with a string "
            "or a Reply for each request, in their order."
        )

    def _as_reply(self, result: object) -> Reply:
        if isinstance(result, Reply):
            return result
        if isinstance(result, str):
            text, thinking = split_thinking(result)
            return Reply(status="answered", text=text, thinking=thinking)
        returned = "None" if result is None else f"a value of type {type(result).__name__}"
        raise UserCodeError(
            f"{self.name} returned {returned}. Return the reply's text as a string, or an "
            "anchor_av.plugins.Reply."
        )

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except CallError:
            raise
        except (Exception, SystemExit) as error:
            # The original error stays attached for a debugger, unless it could show a key.
            raise self._call_error(error) from (None if self._key else error)

    def _call_error(self, error: BaseException) -> AnchorError:
        traceback = self._secrets.hide_in_reply(own_traceback(error))
        return UserCodeError(f"The model {self.name} raised an error.\n{traceback}")

    def _start_error(self, error: Exception) -> AnchorError:
        return self._call_error(error)


class InstalledModel(PythonModel):
    """A plug-in from another package. It is keyed on `version`, and an error fails one request."""

    def _version(self) -> object:
        return self._code.version

    def _as_reply(self, result: object) -> Reply:
        if not isinstance(result, Reply):
            raise CallError(f"Its plug-in gave a {type(result).__name__}, not a Reply.", "fatal")
        return result

    def _call_error(self, error: BaseException) -> AnchorError:
        return CallError(
            f"Its plug-in raised {type(error).__name__}: {self._secrets.excerpt(error)}"
        )

    def _start_error(self, error: Exception) -> AnchorError:
        return SetupError(f"{self.name} cannot start. {self._call_error(error)}")


class _Batches:
    """Gathers the requests of several threads into batches, which run one at a time."""

    def __init__(self, size: int, run: Callable[[list[Request]], list[object]]) -> None:
        self._size = size
        self._run = run
        self._waiting: list[tuple[Request, Future[object]]] = []
        self._busy = False
        self._changed = threading.Condition()

    def call(self, request: Request) -> object:
        """Return the result for one request. This thread may run a batch for the others."""
        own: Future[object] = Future()
        with self._changed:
            self._waiting.append((request, own))
            self._changed.notify_all()
        while batch := self._take(own):
            try:
                results = self._run([request for request, _ in batch])
            except BaseException as error:
                for _, future in batch:
                    future.set_exception(error)
            else:
                for (_, future), result in zip(batch, results, strict=True):
                    future.set_result(result)
            with self._changed:
                self._busy = False
                self._changed.notify_all()
        return own.result()

    def _take(self, own: Future[object]) -> list[tuple[Request, Future[object]]]:
        """Return the next batch to run, or nothing once `own` has its result."""
        with self._changed:
            self._changed.wait_for(lambda: own.done() or not self._busy)
            if own.done():
                return []
            self._busy = True
            self._changed.wait_for(lambda: len(self._waiting) >= self._size, _FILL_SECONDS)
            batch, self._waiting = self._waiting[: self._size], self._waiting[self._size :]
            return batch


def _resolved(result: object) -> object:
    """Return what a call gave, awaiting it first if the function was async."""
    if not inspect.isawaitable(result):
        return result
    with _starting_loop:
        loop = _event_loop()
    value, error = asyncio.run_coroutine_threadsafe(_outcome(result), loop).result()
    if error:
        raise error
    return value


async def _outcome(awaitable: Awaitable[object]) -> tuple[object, BaseException | None]:
    # An error is returned, since `SystemExit` would stop the loop and leave every caller waiting.
    try:
        return await awaitable, None
    except (Exception, SystemExit) as error:
        return None, error


@cache
def _event_loop() -> asyncio.AbstractEventLoop:
    """Return the loop for all async models. A client can only be used on the loop it began on.

    It has its own thread, since a notebook's loop is busy with the cell that started the run.
    """
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop
