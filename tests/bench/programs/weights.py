"""A transformer's weights in one safetensors file, which keeps them in order of name."""

import zlib
from math import isqrt, prod
from pathlib import Path
from random import Random

import numpy
from safetensors import safe_open
from safetensors.numpy import save_file

from bench.programs.names import word
from bench.stopwatch import Stopwatch

PARAMETERS = (527 << 20) // 2


def _plan(seed: int, shrink: int) -> tuple[str, dict[str, tuple[int, ...]]]:
    """The file's name, and the shapes in the order in which the model uses them."""
    rng = Random(seed)
    layers, widening = rng.randint(32, 40), rng.uniform(2.5, 4)
    narrow = isqrt(int(PARAMETERS / shrink / layers / (4 + 3 * widening)))
    wide = int(narrow * widening)
    layer: dict[str, tuple[int, ...]] = {
        "input_layernorm": (narrow,),
        **{f"self_attn.{part}_proj": (narrow, narrow) for part in "qkvo"},
        "post_attention_layernorm": (narrow,),
        "mlp.gate_proj": (wide, narrow),
        "mlp.up_proj": (wide, narrow),
        "mlp.down_proj": (narrow, wide),
    }
    model = word(rng)
    return f"{word(rng)}/{word(rng)}.safetensors", {
        f"{model}.layers.{number}.{part}.weight": shape
        for number in range(layers)
        for part, shape in layer.items()
    }


def make_model(folder: Path, seed: int, shrink: int) -> None:
    name, shapes = _plan(seed, shrink)
    rng = numpy.random.default_rng(seed)
    tensors = {
        tensor: numpy.frombuffer(rng.bytes(2 * prod(shape)), numpy.float16).reshape(shape)
        for tensor, shape in shapes.items()
    }
    (folder / name).parent.mkdir()
    save_file(tensors, folder / name)


def run_load(watch: Stopwatch, seed: int, shrink: int) -> list[int]:
    name, shapes = _plan(seed, shrink)
    with watch.running(), safe_open(name, framework="numpy") as file:
        # Each is dropped at once, as if it had gone to an accelerator.
        return [zlib.crc32(file.get_tensor(tensor)) for tensor in shapes]
