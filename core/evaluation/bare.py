"""A process that times llama-cpp-python on its own: a prompt and a count in, seconds of writing out."""

import json
import sys
import time
from itertools import islice

import llama_cpp

from pegboard.core.engine.worker.model import usable_cores


def serve(path: str, context: int, threads: int) -> None:
    layers = -1 if llama_cpp.llama_supports_gpu_offload() else 0
    llama = llama_cpp.Llama(
        path, n_ctx=context, n_threads=threads, n_threads_batch=threads, n_gpu_layers=layers, verbose=False
    )
    for line in sys.stdin:
        prompt, count = json.loads(line)
        tokens = llama.generate(prompt)
        next(tokens)  # this reads the prompt
        started = time.perf_counter()
        for token in islice(tokens, count):
            llama.detokenize([token])
        print(time.perf_counter() - started, flush=True)


if __name__ == "__main__":
    serve(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]) or usable_cores())
