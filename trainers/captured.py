"""A step as a CUDA graph."""

import gc
import warnings
from collections.abc import Callable

import torch
from torch import Tensor


class Captured:
    """A function of fixed-shape CUDA tensors that replays as one graph after its first few calls.

    The calls before the capture are real steps, so nothing has to be undone afterwards.
    """

    _EAGER_CALLS = 3

    def __init__(self, function: Callable[..., Tensor]) -> None:
        self._function, self._calls, self._capturable = function, 0, True
        self._stream = torch.cuda.Stream()
        self._graph: torch.cuda.CUDAGraph | None = None

    def __call__(self, *inputs: Tensor) -> Tensor:
        if self._calls < self._EAGER_CALLS:
            return self._warm_up(inputs)
        if not self._capturable:
            return self._function(*inputs)
        graph = self._graph = self._graph or self._capture(inputs)
        for static, tensor in zip(self._inputs, inputs, strict=True):
            static.copy_(tensor)
        graph.replay()
        return self._output

    def _warm_up(self, inputs: tuple[Tensor, ...]) -> Tensor:
        """Also finds out whether the function waits for the device, which a capture cannot hold."""
        self._calls += 1
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream), warnings.catch_warnings(record=True, action="always") as seen:
            torch.cuda.set_sync_debug_mode("warn")
            try:
                output = self._function(*inputs)
            finally:
                torch.cuda.set_sync_debug_mode("default")
        torch.cuda.current_stream().wait_stream(self._stream)
        self._capturable = not any("called a synchronizing" in str(one.message) for one in seen or ())
        return output

    def _capture(self, inputs: tuple[Tensor, ...]) -> torch.cuda.CUDAGraph:
        self._inputs, graph = [tensor.clone() for tensor in inputs], torch.cuda.CUDAGraph()
        # Collecting an old graph in the middle of this capture would invalidate it.
        gc.collect()
        gc.disable()
        # As in PyTorch's own graph trees: the graph gets a cuBLAS workspace in its own pool. One that is
        # kept by stream would be freed with any other graph that was captured on the same pooled stream.
        torch._C._cuda_clearCublasWorkspaces()
        try:
            # The outer block restores the stream even if the capture fails.
            with torch.cuda.stream(torch.cuda.current_stream()), torch.cuda.graph(graph, stream=self._stream):
                self._output = self._function(*self._inputs)
        finally:
            torch._C._cuda_clearCublasWorkspaces()
            gc.enable()
        return graph
