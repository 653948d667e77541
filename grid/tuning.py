"""Ray Tune as the executor of stages: a fresh Tuner for each launch, on a thread beside the trials."""

import asyncio
import logging
import math
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest.mock import patch

import ray
from ray import tune
from ray.air._internal import usage
from ray.air.execution._internal.actor_manager import RayActorManager
from ray.exceptions import RayActorError, RayTaskError
from ray.tune.experiment import Trial
from ray.tune.schedulers import FIFOScheduler
from ray.tune.search import Searcher

from .dispatch import Dispatcher
from .errors import LaunchFailed, StageFailed
from .jobs import Reply
from .private_ray import forbid_stock_ray
from .stages import Stage
from .transfer import pack
from .worker import Settings, Worker

_PATIENCE_SECONDS = 60
_RETIRED = object()
_task_failed = RayActorManager._actor_task_failed


class _Over(Exception):
    """Leaves Tune's loop without its closing snapshot, which reads every trial and which nothing uses."""


class TuneExecutor:
    def __init__(
        self,
        settings: Settings,
        resources: dict[str, float],
        most: Callable[[], int],
        scratch: str,
        say: Callable[[str], None],
    ) -> None:
        """`resources` are one trial's, and `most` gives how many trials may exist at once."""
        self.dispatcher = Dispatcher(settings.stall_seconds / 60, say)
        self.settings, self.over = settings, False
        self.actors: dict[str, Any] = {}
        """By trial."""
        self._resources, self._most, self._scratch, self._say = resources, most, scratch, say
        self._thread = threading.Thread(target=self._tune, name="tune", daemon=True)
        self.live, self.size = 0, 1
        self._limit, self._limit_at = 1, -math.inf
        self._alone_since = time.monotonic()
        self._thread.start()

    async def run(self, stage: Callable[[], Stage], key: str, priority: tuple) -> Reply:
        return await asyncio.wrap_future(self.dispatcher.submit(stage, key, priority))

    def close(self) -> None:
        self.over = True
        try:
            self._thread.join(30)
        finally:
            if self._thread.is_alive():
                forbid_stock_ray()

    def explain_a_long_wait(self) -> None:
        if self.dispatcher.workers():
            self._alone_since = time.monotonic()
        elif time.monotonic() - self._alone_since > _PATIENCE_SECONDS:
            self._alone_since = math.inf
            needs = " and ".join(f"{amount:g} {name.upper()}" for name, amount in self._resources.items())
            self._say(f"Waiting for a worker with {needs} free.")

    def wants_a_trial(self) -> bool:
        """The pool grows with the demand, and a trial that ends is replaced so that its actor is reused."""
        if time.monotonic() - self._limit_at > 5:
            self._limit, self._limit_at = self._most(), time.monotonic()
        self.size = min(self._limit, max(self.size, self.dispatcher.demand, 1))
        return self.live < self.size

    def _tune(self) -> None:
        logging.getLogger("ray.tune").setLevel(logging.CRITICAL)
        try:
            with (
                patch.object(RayActorManager, "_actor_task_failed", _as_a_lost_actor),
                # It imports MLflow, for usage statistics that are switched off.
                patch.object(usage, "tag_callbacks"),
            ):
                self._tuner().fit()
        except _Over:
            pass
        except BaseException as error:
            failure = (
                error if isinstance(error, LaunchFailed) else LaunchFailed(f"Ray Tune stopped: {error!r}")
            )
            self.dispatcher.abort(failure)

    def _tuner(self) -> tune.Tuner:
        return tune.Tuner(
            tune.with_resources(Worker, self._resources),
            tune_config=tune.TuneConfig(
                search_alg=_Tickets(self),
                scheduler=_NewestFirst(self),
                num_samples=-1,
                reuse_actors=True,
                trial_dirname_creator=lambda trial: trial.trial_id,
            ),
            run_config=tune.RunConfig(
                name="skewgrid",
                storage_path=self._scratch,
                verbose=0,
                callbacks=[_Relay(self)],
                checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
            ),
        )


def _as_a_lost_actor(self: RayActorManager, tracked_actor_task: Any, exception: Exception) -> None:
    """Tune would stop altogether at a kill by Ray's memory monitor, or a reply that went with its node."""
    if not isinstance(exception, RayActorError | RayTaskError):
        exception = RayActorError(error_msg=str(exception))
    _task_failed(self, tracked_actor_task, exception)


class _Hook:
    def __init__(self, executor: TuneExecutor) -> None:
        super().__init__()
        self._executor = executor

    def __getstate__(self) -> dict[str, Any]:
        # Tuner pickles its hooks for a restore that never comes.
        return {}


class _Tickets(_Hook, Searcher):
    def suggest(self, trial_id: str) -> dict[str, Any] | None:
        if not self._executor.wants_a_trial():
            return None
        self._executor.live += 1
        return {"settings": self._executor.settings}

    def on_trial_complete(self, trial_id: str, result: dict | None = None, error: bool = False) -> None:
        self._executor.live -= 1

    def save(self, checkpoint_path: str) -> None:
        pass


class _NewestFirst(_Hook, FIFOScheduler):
    """Gives a free actor the trial made for it. Taking an older one would cancel a starting actor."""

    _newest: Trial | None = None

    def on_trial_add(self, tune_controller: Any, trial: Trial) -> None:
        self._newest = trial

    def choose_trial_to_run(self, tune_controller: Any) -> Trial | None:
        return self._newest if self._newest and self._newest.status == Trial.PENDING else None

    def on_trial_error(self, tune_controller: Any, trial: Trial) -> None:
        # An actor that dies between two trials is known only here: callbacks hear after Tune has dropped it.
        self._executor.actors.setdefault(trial.trial_id, trial.temporary_state.ray_actor)


class _Relay(_Hook, tune.Callback):
    def on_trial_start(self, iteration: int, trials: list[Trial], trial: Trial, **info: Any) -> None:
        self._executor.actors[trial.trial_id] = actor = trial.temporary_state.ray_actor
        self._offer(actor)

    def on_trial_result(
        self, iteration: int, trials: list[Trial], trial: Trial, result: dict, **info: Any
    ) -> None:
        actors, dispatcher = self._executor.actors, self._executor.dispatcher
        if "reply" in result:
            # Taken out, or Tune would keep every stage's output in memory.
            dispatcher.replied(actors.pop(trial.trial_id), result.pop("reply"))
            return
        if (actor := actors[trial.trial_id]) is _RETIRED:
            return
        dispatcher.seated(actor, result["seat"])
        if not self._offer(actor) and dispatcher.may_retire(actor):
            self._executor.size -= 1
            actors[trial.trial_id] = _RETIRED
            ray.kill(actor)

    def on_trial_error(self, iteration: int, trials: list[Trial], trial: Trial, **info: Any) -> None:
        actor = self._executor.actors.pop(trial.trial_id, None)
        if actor is not _RETIRED:
            error = Path(trial.error_file).read_text(errors="replace") if trial.error_file else ""
            self._executor.dispatcher.lost(actor, _is_alive, error)

    def on_step_end(self, iteration: int, trials: list[Trial], **info: Any) -> None:
        if self._executor.over:
            # Tune would wait for the busy ones.
            for actor in {*self._executor.actors.values(), *self._executor.dispatcher.workers()} - {_RETIRED}:
                ray.kill(actor)
            raise _Over
        self._executor.explain_a_long_wait()

    def _offer(self, actor: Any) -> bool:
        """An actor runs its calls in order, so the stage is there before Tune's next step."""
        dispatcher = self._executor.dispatcher
        while job := dispatcher.next_for(actor):
            try:
                packed = pack(job.stage())
            except Exception as error:  # A plug-in may hold something that cannot travel.
                dispatcher.replied(actor, StageFailed.of(error))
                continue
            actor.assign.remote(job.key, packed)
            return True
        return False


def _is_alive(node: str) -> bool:
    return any(one["NodeID"] == node and one["Alive"] for one in ray.nodes())
