// The ONNX Runtime operators of generate_inference_model's files. This library links nothing of
// ONNX Runtime or Amble: it runs each program through the API of the process that loads it.
#define ORT_API_MANUAL_INIT
#include <onnxruntime_cxx_api.h>

#include <algorithm>
#include <cstddef>
#include <filesystem>
#include <string>
#include <vector>

#include "amble/export.h"

namespace {

// A session option that says where the programs are now, if they have been moved.
constexpr const char* folder_option = "amble.program_folder";

std::filesystem::path program_path(Ort::ConstKernelInfo info) {
  std::filesystem::path path = info.GetAttribute<std::string>("program_path");
  const Ort::KeyValuePairs options = info.GetConfigEntries();
  if (const char* folder = options.GetValue(folder_option)) path = folder / path.filename();
  if (std::filesystem::is_regular_file(path)) return path;
  throw Ort::Exception("the program '" + path.string() + "' is missing; set the session option " +
                           folder_option + " to the folder that holds it",
                       ORT_NO_SUCHFILE);
}

Ort::Session open_program(const Ort::Env& environment, const std::filesystem::path& path) {
  Ort::SessionOptions options;
  options.AddConfigEntry("session.intra_op.allow_spinning", "0");
  // Without VNNI, the default kernels for u8 x s8 saturate, which no NPU does.
  options.AddConfigEntry("session.x64quantprecision", "1");
  return {environment, path.c_str(), options};
}

// Exceptions must not cross ONNX Runtime's C interface.
template <typename Action>
OrtStatus* status_of(const Action& action) {
  try {
    action();
  } catch (const std::exception& error) {
    return Ort::Status(error).release();
  }
  return nullptr;
}

std::vector<const char*> pointers(const std::vector<std::string>& names) {
  std::vector<const char*> list;
  list.reserve(names.size());
  for (const std::string& name : names) list.push_back(name.c_str());
  return list;
}

class DeviceKernel {
 public:
  DeviceKernel(Ort::ConstKernelInfo info, ONNXTensorElementDataType type)
      : session_(open_program(environment_, program_path(info))),
        inputs_(session_.GetInputNames()),
        outputs_(session_.GetOutputNames()) {
    bool fits = inputs_.size() == info.GetInputCount() && outputs_.size() == info.GetOutputCount();
    for (std::size_t i = 0; i < outputs_.size(); ++i) {
      const Ort::TypeInfo output = session_.GetOutputTypeInfo(i);
      fits &= output.GetTensorTypeAndShapeInfo().GetElementType() == type;
    }
    if (fits) return;
    throw Ort::Exception("the program '" + program_path(info).string() +
                             "' belongs to another model; generate the two again",
                         ORT_INVALID_GRAPH);
  }

  OrtStatus* ComputeV2(OrtKernelContext* raw_context) {
    return status_of([&] {
      const Ort::KernelContext context(raw_context);
      std::vector<const OrtValue*> inputs(inputs_.size());
      std::vector<OrtValue*> outputs(outputs_.size());
      for (std::size_t i = 0; i < inputs.size(); ++i) inputs[i] = context.GetInput(i);
      // The program allocates its outputs, since their shapes may depend on the batch.
      Ort::ThrowOnError(Ort::GetApi().Run(session_, nullptr, pointers(inputs_).data(),
                                          inputs.data(), inputs.size(), pointers(outputs_).data(),
                                          outputs.size(), outputs.data()));
      const std::vector<Ort::Value> owned(outputs.begin(), outputs.end());
      for (std::size_t i = 0; i < owned.size(); ++i) {
        Ort::UnownedValue output =
            context.GetOutput(i, owned[i].GetTensorTypeAndShapeInfo().GetShape());
        std::copy_n(static_cast<const std::byte*>(owned[i].GetTensorRawData()),
                    owned[i].GetTensorSizeInBytes(),
                    static_cast<std::byte*>(output.GetTensorMutableRawData()));
      }
    });
  }

 private:
  Ort::Env environment_;  // One more reference to the process's own.
  Ort::Session session_;
  std::vector<std::string> inputs_;
  std::vector<std::string> outputs_;
};

// ONNX Runtime fixes the names of the methods.
class DeviceOp : public Ort::CustomOpBase<DeviceOp, DeviceKernel, true> {
 public:
  DeviceOp(const char* name, ONNXTensorElementDataType type) : name_(name), type_(type) {}

  OrtStatus* CreateKernelV2(const OrtApi&, const OrtKernelInfo* info, void** kernel) const {
    return status_of([&] { *kernel = new DeviceKernel(Ort::ConstKernelInfo(info), type_); });
  }

  const char* GetName() const { return name_; }
  std::size_t GetInputTypeCount() const { return 1; }
  std::size_t GetOutputTypeCount() const { return 1; }
  auto GetInputType(std::size_t) const { return ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED; }
  auto GetOutputType(std::size_t) const { return type_; }
  // NOLINTBEGIN(bugprone-derived-method-shadowing-base-method): the base calls these in its place.
  auto GetInputCharacteristic(std::size_t) const { return INPUT_OUTPUT_VARIADIC; }
  auto GetOutputCharacteristic(std::size_t) const { return INPUT_OUTPUT_VARIADIC; }
  bool GetVariadicInputHomogeneity() const { return false; }
  // NOLINTEND(bugprone-derived-method-shadowing-base-method)

 private:
  const char* name_;
  ONNXTensorElementDataType type_;
};

// Sessions may last until the process ends, so neither the domain nor its operators are destroyed.
OrtCustomOpDomain* make_domain() {
  static const DeviceOp int8("DeviceInt8", ONNX_TENSOR_ELEMENT_DATA_TYPE_INT8);
  static const DeviceOp uint8("DeviceUint8", ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT8);
  static const DeviceOp int32("DeviceInt32", ONNX_TENSOR_ELEMENT_DATA_TYPE_INT32);
  Ort::CustomOpDomain domain("amble");
  for (const DeviceOp* op : {&int8, &uint8, &int32}) domain.Add(op);
  return domain.release();
}

}  // namespace

extern "C" AMBLE_API OrtStatus* RegisterCustomOps(OrtSessionOptions* options,
                                                  const OrtApiBase* base) {
  const OrtApi* api = base->GetApi(ORT_API_VERSION);
  if (api == nullptr) {
    return base->GetApi(1)->CreateStatus(ORT_FAIL, "libamble_ops needs ONNX Runtime 1.24 or later");
  }
  Ort::InitApi(api);
  return status_of([&] {
    static OrtCustomOpDomain* const domain = make_domain();
    Ort::ThrowOnError(api->AddCustomOpDomain(options, domain));
  });
}
