"""Writes small TFLite files with LiteRT's schema, and runs whole files on LiteRT itself."""

import io
import zipfile

import amble._metadata_schema as meta
import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter
from flatbuffers import flexbuffers


def table(kind, **fields):
    """One of a schema's objects."""
    made = kind()
    for name, value in fields.items():
        assert hasattr(made, name), name
        setattr(made, name, value)
    return made


def packed(root, identifier):
    builder = flatbuffers.Builder()
    builder.Finish(root.Pack(builder), identifier)
    return bytes(builder.Output())


class Net:
    """A model under construction. Tensors are known by their indices."""

    def __init__(self):
        self.graph = table(schema.SubGraphT, tensors=[], operators=[], inputs=[])
        self.model = table(schema.ModelT, version=3, subgraphs=[self.graph], operatorCodes=[])
        self.model.buffers, self.model.metadata = [schema.BufferT()], []

    def _buffer(self, data):
        self.model.buffers.append(table(schema.BufferT, data=np.frombuffer(data, np.uint8)))
        return len(self.model.buffers) - 1

    def tensor(self, shape, dtype="float32", scale=None, zero=0, name=None, axis=0):
        index = len(self.graph.tensors)
        tensor = table(
            schema.TensorT, name=f"t{index}" if name is None else name, shape=list(shape)
        )
        tensor.type = getattr(schema.TensorType, np.dtype(dtype).name.upper())
        if scale is not None:
            scales = np.atleast_1d(scale).tolist()
            tensor.quantization = table(schema.QuantizationParametersT, scale=scales)
            tensor.quantization.zeroPoint = [zero] * len(scales)
            tensor.quantization.quantizedDimension = axis
        self.graph.tensors.append(tensor)
        return index

    def input(self, *arguments, **keywords):
        self.graph.inputs.append(self.tensor(*arguments, **keywords))
        return self.graph.inputs[-1]

    def constant(self, values, dtype=None, **keywords):
        values = np.asarray(values, dtype)
        index = self.tensor(values.shape, values.dtype, **keywords)
        self.graph.tensors[index].buffer = self._buffer(values.tobytes())
        return index

    def op(self, kind, inputs, outputs, options=None, custom=None):
        """`kind` is a builtin operator's name, unless `custom` gives an operator's own options."""
        number = getattr(schema.BuiltinOperator, "CUSTOM" if custom is not None else kind)
        code = table(
            schema.OperatorCodeT, builtinCode=number, deprecatedBuiltinCode=min(number, 127)
        )
        code.version = 2 if kind == "BROADCAST_TO" else 1  # LiteRT has dropped its first.
        outputs = np.atleast_1d(outputs).tolist()
        op = table(schema.OperatorT, inputs=inputs, outputs=outputs)
        op.opcodeIndex = len(self.model.operatorCodes)
        if custom is not None:
            code.customCode = kind
            op.customOptions = list(
                flexbuffers.Dumps(custom) if isinstance(custom, dict) else custom
            )
        if options is not None:
            op.builtinOptions = options
            op.builtinOptionsType = getattr(schema.BuiltinOptions, type(options).__name__[:-1])
        self.model.operatorCodes.append(code)
        self.graph.operators.append(op)
        return outputs[0]

    def conv(self, image, filters, output, rng, *, size=1, stride=1, gain=1.0):
        """A convolution with random weights, which are quantized as the image is."""
        source = self.graph.tensors[image]
        shape = (filters, size, size, source.shape[3])
        step = gain / 64 / np.sqrt(np.prod(shape[1:]))
        codes, bias = rng.integers(-127, 128, shape), np.zeros(filters)
        if source.quantization is None:
            operands = [self.constant(codes * step, "float32"), self.constant(bias, "float32")]
        else:
            if source.type == schema.TensorType.UINT8:
                weights = self.constant(codes + 128, "uint8", scale=step, zero=128)
            else:
                step = step * rng.uniform(0.5, 1.5, filters)
                weights = self.constant(codes, "int8", scale=step)
            bias_step = np.float32(step) * np.float32(source.quantization.scale[0])
            operands = [weights, self.constant(bias, "int32", scale=bias_step)]
        options = table(schema.Conv2DOptionsT, strideH=stride, strideW=stride)
        return self.op("CONV_2D", [image, *operands], output, options)

    def reshape(self, value, shape):
        like = self.graph.tensors[value]
        result = self.tensor(shape)
        self.graph.tensors[result].type = like.type
        self.graph.tensors[result].quantization = like.quantization
        return self.op("RESHAPE", [value, self.constant(shape, "int32")], result)

    def describe(self, inputs=(), outputs=(), custom=()):
        """Adds the makers' metadata."""
        graph = table(meta.SubGraphMetadataT, inputTensorMetadata=list(inputs))
        graph.outputTensorMetadata, graph.customMetadata = list(outputs), list(custom)
        data = packed(table(meta.ModelMetadataT, subgraphMetadata=[graph]), b"M001")
        entry = table(schema.MetadataT, name="TFLITE_METADATA", buffer=self._buffer(data))
        self.model.metadata.append(entry)

    def file(self, outputs, appended=None):
        self.graph.outputs = list(outputs)
        contents = io.BytesIO(packed(self.model, b"TFL3"))
        if appended:
            with zipfile.ZipFile(contents, "a", zipfile.ZIP_DEFLATED) as archive:
                for name, text in appended.items():
                    archive.writestr(name, text)
        return contents.getvalue()


def normalised(mean, std):
    """The metadata of an input."""
    unit = table(meta.ProcessUnitT, optionsType=meta.ProcessUnitOptions.NormalizationOptions)
    unit.options = table(meta.NormalizationOptionsT, mean=list(mean), std=list(std))
    return table(meta.TensorMetadataT, processUnits=[unit])


def labelled(file):
    """The metadata of an output."""
    kind = meta.AssociatedFileType.TENSOR_AXIS_LABELS
    return table(
        meta.TensorMetadataT, associatedFiles=[table(meta.AssociatedFileT, name=file, type=kind)]
    )


def run_litert(contents, *inputs, real=True):
    """The outputs of a whole file. `inputs` have its own types."""
    interpreter = Interpreter(model_content=contents)
    interpreter.allocate_tensors()
    for details, values in zip(interpreter.get_input_details(), inputs, strict=True):
        interpreter.set_tensor(details["index"], values)
    interpreter.invoke()
    outputs = []
    for details in interpreter.get_output_details():
        values, (scale, zero) = interpreter.get_tensor(details["index"]), details["quantization"]
        outputs.append((values.astype(np.float32) - zero) * scale if scale and real else values)
    return outputs
