"""Chooses where the core of a TFLite model ends, and makes a file that ends there."""

import struct
from dataclasses import dataclass

from ai_edge_litert import schema_py_generated as schema

from amble._tflite.layers import is_layer
from amble._tflite.model import Model, Operator, Tensor, vector_field
from amble._tflite.operators import translate
from amble._tflite.writer import UntranslatableError, Writer

# These have translations, but the decoder fuses them only in some forms. They stay in the core, so
# that a package needs no ONNX Runtime.
UNFUSED = {
    "AVERAGE_POOL_2D",
    "BATCH_TO_SPACE_ND",
    "SPACE_TO_BATCH_ND",
    "TOPK_V2",
    "TRANSPOSE_CONV",
    "custom:Convolution2DTransposeBias",
}
# The decoder fuses one of these, but not one that feeds another.
WINDOWS = {"MAX_POOL_2D", "RESIZE_BILINEAR"}


@dataclass
class Cut:
    core: list[Operator]
    tail: list[Operator]
    outputs: list[Tensor]  # The core's.


def _integers_read(model: Model, op: Operator) -> set[Tensor]:
    varying = (t for t in op.reads if t.dtype is not None and not model.is_constant(t))
    return {tensor for tensor in varying if tensor.real_dtype.kind != "f"}


def _fits_tail(scratch: Writer, op: Operator, written: set[Tensor]) -> bool:
    varying = [tensor for tensor in op.reads if not scratch.model.is_constant(tensor)]
    # A tensor that nothing writes is state or working memory.
    if op.kind in UNFUSED or is_layer(op) or not written.issuperset(varying):
        return False
    if op.kind.startswith("GATHER") and op.reads[1] in varying:
        return False
    try:
        translate(scratch, op)
    except UntranslatableError:
        return False
    return True


def _cut_behind(
    model: Model, operators: list[Operator], wanted: list[Tensor], *, integers: bool
) -> Cut:
    """With `integers`, operators that read integers or truth values may be in the tail."""
    scratch = Writer(model)
    written = {*model.inputs, *(tensor for op in operators for tensor in op.outputs)}
    # Such a file plans each tensor's memory for its own order of operators, so an output that has
    # to outlive a later operator of the core could be overwritten.
    keeps_order = "OfflineMemoryAllocation" in model.metadata
    for_core: set[Tensor] = set()
    for_tail, for_window = set(wanted), set[Tensor]()
    core: list[Operator] = []
    tail: list[Operator] = []
    for op in reversed(operators):
        feeds_core = not for_core.isdisjoint(op.outputs) or (keeps_order and bool(core))
        feeds_window = not for_window.isdisjoint(op.outputs)
        if not feeds_core and op.outputs and op.outputs[0] in model.constant_sources:
            continue
        is_window = op.kind in WINDOWS
        stays = feeds_core or (is_window and feeds_window)
        stays = stays or (not integers and bool(_integers_read(model, op)))
        if stays or not _fits_tail(scratch, op, written):
            core.append(op)
            for_core.update(op.reads)
        elif not for_tail.isdisjoint(op.outputs):
            tail.append(op)
            for_tail.update(op.reads)
            for_window.update(op.reads if is_window or feeds_window else [])
    core.reverse()
    made = [t for op in core for t in op.outputs if t in for_tail and not model.is_constant(t)]
    outputs = model.outputs if set(made) == set(model.outputs) else made
    return Cut(core, tail[::-1], outputs)


def choose_cut(model: Model, operators: list[Operator], wanted: list[Tensor]) -> Cut:
    """Splits `operators`, which compute `wanted`, behind the last that only the device can run."""
    cut = _cut_behind(model, operators, wanted, integers=True)
    # The decoder fuses arithmetic on integers only where it has made them, and so knows their size.
    given = {*model.inputs, *cut.outputs}
    if any(_integers_read(model, op) & given for op in cut.tail):
        return _cut_behind(model, operators, wanted, integers=False)
    return cut


def core_file(contents: bytes, model: Model, cut: Cut) -> bytes:
    """The file with the core's operators and outputs in place of its own.

    Only those two lists and the signatures change. Writing the file anew would move the programs
    of accelerators from their aligned places, and drop whatever this schema does not know.
    """
    if cut.core == model.operators and cut.outputs == model.outputs:
        return contents
    graph = model.root.Subgraphs(0)
    core = bytearray(contents + bytes(-len(contents) % 4))

    def start_of(field: int) -> int:
        return field + int(struct.unpack_from("<I", core, field)[0])

    operators = vector_field(graph, schema.SubGraphStart, schema.SubGraphAddOperators)
    outputs = vector_field(graph, schema.SubGraphStart, schema.SubGraphAddOutputs)
    assert operators is not None and outputs is not None
    # An offset can only point forwards, so the shorter list of operators stays where it is.
    start = start_of(operators)
    struct.pack_into("<I", core, start, len(cut.core))
    for number, op in enumerate(cut.core, 1):
        place = start + 4 * number
        struct.pack_into("<I", core, place, graph.Operators(op.index)._tab.Pos - place)
    signatures = vector_field(model.root, schema.ModelStart, schema.ModelAddSignatureDefs)
    indices = [tensor.index for tensor in cut.outputs]
    for field, items in ((outputs, indices), (signatures, [])):
        if field is not None:
            struct.pack_into("<I", core, field, len(core) - field)
            core += struct.pack(f"<I{len(items)}i", len(items), *items)
    return bytes(core)
