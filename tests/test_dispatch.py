"""Who gets a stage after a death or a lack of memory. Workers are names, and GPUs are numbers."""

from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from skewgrid.grid.dispatch import Dispatcher, Seat
from skewgrid.grid.errors import LaunchFailed, OutOfMemory, StageFailed
from skewgrid.grid.jobs import Finished

SMALL, OTHER_SMALL, LARGE = Seat("a", "0", 16), Seat("a", "1", 16), Seat("b", "0", 80)
FULL = OutOfMemory("no room")


class Pool(Dispatcher):
    def __init__(self, **seats):
        self.now, self.said, self.dead = 0, [], set()
        super().__init__(30, self.said.append, lambda: self.now)
        for worker, seat in seats.items():
            self.seated(worker, seat)

    def add(self, key, priority=0):
        return self.submit(lambda: None, key, (priority,))

    def take(self, worker):
        return (job := self.next_for(worker)) and job.key

    def lose(self, worker):
        self.lost(worker, lambda node: node not in self.dead, "the cause")


def test_stages_go_by_priority_then_by_arrival_and_only_to_ready_workers():
    pool = Pool(a=SMALL, b=SMALL, c=SMALL)
    for key, priority in (("late", 1), ("first", 0), ("second", 0)):
        pool.add(key, priority)
    assert [pool.take(worker) for worker in ("starting", "a", "b", "c")] == [None, "first", "second", "late"]


def test_lack_of_memory_lowers_the_sharing_of_that_gpu_alone_and_says_so():
    pool = Pool(a=SMALL, b=SMALL, c=OTHER_SMALL)
    reply = pool.add("x")
    pool.take("a")
    pool.replied("a", FULL)
    pool.add("y")
    assert not reply.done() and "1 at a time" in pool.said[0]
    assert [pool.take(worker) for worker in "abc"] == [None, "x", "y"]
    pool.replied("b", "result")
    assert reply.result() == "result"


def test_two_that_run_out_together_are_each_tried_alone():
    pool = Pool(a=SMALL, b=SMALL)
    replies = [pool.add(key) for key in "xy"]
    pool.take("a"), pool.take("b")
    pool.replied("a", FULL), pool.replied("b", FULL)
    for key in "xy":
        assert pool.take("b") == key
        pool.replied("b", key)
    assert [reply.result() for reply in replies] == ["x", "y"]


def test_a_stage_too_large_for_any_gpu_fails_and_leaves_the_sharing_as_it_was():
    pool = Pool(a=SMALL, b=SMALL)
    reply = pool.add("x")
    for worker in "ab":
        assert pool.take(worker) == "x"
        pool.replied(worker, FULL)
    pool.add("y")
    assert reply.result() is FULL and pool.take("a") == "y"


def test_a_stage_too_large_for_one_gpu_waits_for_a_larger_and_holds_up_nothing():
    pool = Pool(small=SMALL, large=LARGE)
    pool.add("x"), pool.add("y")
    pool.take("small")
    pool.replied("small", FULL)
    assert [pool.take("small"), pool.take("large")] == ["y", "x"]


def test_it_gets_an_answer_when_the_larger_gpu_vanishes():
    pool = Pool(small=SMALL, large=LARGE)
    reply = pool.add("x")
    pool.take("small")
    pool.replied("small", FULL)
    pool.lose("large")
    assert pool.take("small") == "x"
    pool.replied("small", FULL)
    assert reply.result() is FULL


def test_a_worker_that_stood_aside_comes_back_when_its_gpu_has_no_other():
    pool = Pool(a=SMALL, b=SMALL)
    pool.add("x")
    pool.take("a")
    pool.replied("a", FULL)
    pool.lose("b")
    assert pool.take("a") == "x"


def lose_it_on(pool, node):
    pool.seated("worker", Seat(node, None, 0))
    assert pool.take("worker") == "x"
    pool.lose("worker")


def test_the_third_death_fails_a_stage():
    pool = Pool()
    reply = pool.add("x")
    for _ in range(3):
        lose_it_on(pool, "a")
    assert isinstance(reply.result(0), StageFailed) and reply.result().trace == "the cause"


def test_nodes_that_vanish_count_only_at_the_twelfth_though_ray_notices_late():
    pool = Pool()
    reply = pool.add("x")
    for node in map(str, range(12)):
        lose_it_on(pool, node)
        pool.dead.add(node)
    assert "12 times" in reply.result(0).reason


def test_workers_that_never_start_end_the_launch_but_one_lost_node_does_not():
    pool = Pool()
    for _ in range(32):
        pool.lose(None)
    for pool.now in (10, 20, 30):
        pool.lose(None)
    pool.now = 40
    with pytest.raises(LaunchFailed, match="the cause"):
        pool.lose(None)


def test_idle_workers_retire_after_a_minute_except_the_last():
    pool = Pool(a=SMALL, b=LARGE)
    pool.now = 60
    assert not pool.may_retire("a")
    pool.now = 61
    assert [pool.may_retire(worker) for worker in "ab"] == [True, False]


def test_an_abort_reaches_running_waiting_and_later_stages():
    pool, error = Pool(a=SMALL), LaunchFailed("gone")
    replies = [pool.add("x"), pool.add("y")]
    pool.take("a")
    pool.abort(error)
    assert [reply.exception(0) for reply in (*replies, pool.add("z"))] == [error] * 3


def test_a_worker_frees_what_it_keeps_warm_and_runs_the_same_stage_again():
    import torch

    from skewgrid.grid.jobs import Finished
    from skewgrid.grid.stages import Output
    from skewgrid.grid.worker import attempt

    stage, bench = Mock(), Mock()
    stage.run.side_effect = [torch.OutOfMemoryError(), Output(1), *[torch.OutOfMemoryError()] * 2]
    assert isinstance(attempt(stage, "x", bench), Finished) and bench.make_room.call_count == 1
    assert isinstance(attempt(stage, "x", bench), OutOfMemory) and bench.make_room.call_count == 3


def test_tune_takes_a_kill_by_rays_memory_monitor_for_a_lost_actor():
    from ray.exceptions import OutOfMemoryError, RayActorError

    from skewgrid.grid.tuning import _as_a_lost_actor

    task = SimpleNamespace(_tracked_actor=Mock(), _on_error=Mock())
    _as_a_lost_actor(Mock(), task, OutOfMemoryError("the node ran low"))
    error = task._on_error.call_args.args[1]
    assert isinstance(error, RayActorError) and "the node ran low" in str(error)


def test_a_reply_does_not_print_its_weights():
    """Tune formats each result for its log, on the loop that hands out all work."""
    assert len(repr(Finished(b"value", 1.0, bytes(10_000), (0.5, bytes(10_000))))) < 100
