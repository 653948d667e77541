"""Ray Tune as the executor of stages: a fresh Tuner for each launch, on a thread beside the trials."""

import asyncio
import logging
import threading
import time
from collections.abc import Callable
from typing import Any

import ray
from ray import tune
from ray.tune.experiment import Trial
from ray.tune.schedulers import FIFOScheduler
from ray.tune.search import Searcher

from .dispatch import Dispatcher
from .errors import LaunchFailed
from .jobs import Reply
from .stages import Stage
from .transfer import pack, remove_copies
from .worker import Settings, Worker


class _Over(Exception):
    """Leaves Tune's loop without its closing snapshot, which reads every trial and which nothing uses."""


class TuneExecutor:
    def __init__(
        self, settings: Settings, resources: dict[str, float], most: Callable[[], int], scratch: str
    ) -> None:
        """`resources` are one trial's, and `most` gives how many trials may exist at once."""
        self.dispatcher = Dispatcher(settings.stall_seconds / 60)
        self.settings, self.over = settings, False
        self._resources, self._most, self._scratch = resources, most, scratch
        self._thread = threading.Thread(target=self._tune, name="tune", daemon=True)
        self.live, self.size = 0, 1
        self._limit, self._limit_at = 1, -60.0
        self._thread.start()

    async def run(self, stage: Callable[[], Stage], key: str, priority: tuple) -> Reply:
        return await asyncio.wrap_future(self.dispatcher.submit(stage, key, priority))

    def close(self) -> None:
        self.over = True
        self._thread.join(30)
        remove_copies(self.settings.home)

    def wants_a_trial(self) -> bool:
        """The pool grows with the demand, and a trial that ends is replaced so that its actor is reused."""
        if time.monotonic() - self._limit_at > 5:
            self._limit, self._limit_at = self._most(), time.monotonic()
        self.size = min(self._limit, max(self.size, self.dispatcher.demand, 1))
        return self.live < self.size

    def _tune(self) -> None:
        logging.getLogger("ray.tune").setLevel(logging.CRITICAL)
        try:
            tune.Tuner(
                tune.with_resources(Worker, self._resources),
                tune_config=tune.TuneConfig(
                    search_alg=_Tickets(self),
                    scheduler=_NewestFirst(),
                    num_samples=-1,
                    reuse_actors=True,
                    trial_dirname_creator=lambda trial: "stage",
                ),
                run_config=tune.RunConfig(
                    name="skewgrid",
                    storage_path=self._scratch,
                    verbose=0,
                    callbacks=[_Relay(self)],
                    checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
                ),
            ).fit()
        except _Over:
            pass
        except BaseException as error:
            failure = (
                error if isinstance(error, LaunchFailed) else LaunchFailed(f"Ray Tune stopped: {error!r}")
            )
            self.dispatcher.abort(failure)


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


class _NewestFirst(FIFOScheduler):
    """Gives a free actor the trial made for it. Taking an older one would cancel an actor that is starting."""

    _newest: Trial | None = None

    def on_trial_add(self, tune_controller: Any, trial: Trial) -> None:
        self._newest = trial

    def choose_trial_to_run(self, tune_controller: Any) -> Trial | None:
        return self._newest if self._newest and self._newest.status == Trial.PENDING else None


class _Relay(_Hook, tune.Callback):
    def __init__(self, executor: TuneExecutor) -> None:
        super().__init__(executor)
        self._actors: dict[str, Any] = {}

    def on_trial_start(self, iteration: int, trials: list[Trial], trial: Trial, **info: Any) -> None:
        self._actors[trial.trial_id] = actor = trial.temporary_state.ray_actor
        self._offer(actor)

    def on_trial_result(
        self, iteration: int, trials: list[Trial], trial: Trial, result: dict, **info: Any
    ) -> None:
        actor, dispatcher = self._actors[trial.trial_id], self._executor.dispatcher
        if "reply" in result:
            # Taken out, or Tune would keep every stage's output in memory.
            dispatcher.replied(actor, result.pop("reply"))
            del self._actors[trial.trial_id]
            return
        dispatcher.seated(actor, result["seat"])
        if not self._offer(actor) and dispatcher.may_retire(actor):
            self._executor.size -= 1
            self._actors[trial.trial_id] = _RETIRED
            ray.kill(actor)

    def on_trial_error(self, iteration: int, trials: list[Trial], trial: Trial, **info: Any) -> None:
        actor = self._actors.pop(trial.trial_id, None)
        if actor is not _RETIRED:
            self._executor.dispatcher.lost(actor, _is_alive, str(trial.get_pickled_error() or ""))

    def on_step_end(self, iteration: int, trials: list[Trial], **info: Any) -> None:
        if self._executor.over:
            for actor in self._executor.dispatcher.workers():
                ray.kill(actor)
            raise _Over

    def _offer(self, actor: Any) -> bool:
        """An actor runs its calls in order, so the stage is there before Tune's next step."""
        job = self._executor.dispatcher.next_for(actor)
        if job:
            actor.assign.remote(job.key, pack(job.stage()))
        return job is not None


_RETIRED = object()


def _is_alive(node: str) -> bool:
    return any(one["NodeID"] == node and one["Alive"] for one in ray.nodes())
