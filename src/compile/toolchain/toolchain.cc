#include "compile/toolchain/toolchain.h"

#include <algorithm>
#include <cctype>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "base/element.h"
#include "base/error.h"
#include "base/tensor_spec.h"
#include "devices/description.h"
#include "json/json.h"

namespace amble::compiler {
namespace {

using json::Json;

// Waits for the toolchain's next answer, and throws its failure under its name.
void await_toolchain(const devices::Channel& channel, const std::string& name) {
  if (!channel.has_more()) {
    fail(ErrorCode::unsupported,
         "toolchain '{}' crashed; name a file in AMBLE_TOOLCHAIN_LOG to see what it prints", name);
  }
  try {
    channel.receive_answer();
  } catch (const Error& error) {
    fail(error.code(), "toolchain '{}': {}", name, error.what());
  }
}

std::vector<TensorSpec> toolchain_tensors(const Json& list) {
  std::vector<TensorSpec> specs;
  for (const Json& tensor : list.items()) {
    TensorSpec spec = {.name = tensor["name"].string(),
                       .type = tensor["type"].choice<ElementType>(type_names),
                       .shape = tensor["shape"].integers(1)};
    if (const Json* scale = tensor.find("scale")) {
      spec.quantization = {{static_cast<float>(scale->number())},
                           {static_cast<std::int32_t>(tensor["zero_point"].integer())}};
    }
    if (tensor["channels_last"].boolean()) {
      if (spec.shape.size() != 4) tensor["shape"].reject("must have four axes to be NHWC");
      spec.shape = {spec.shape[0], spec.shape[3], spec.shape[1], spec.shape[2]};
      spec.layout = make_layout(spec.type, spec.shape, "nhwc");
    }
    specs.push_back(checked(std::move(spec)));
  }
  return specs;
}

// The simulator in the toolchain's process. It has one instance.
class Simulator final : public Device {
 public:
  Simulator(std::shared_ptr<devices::PythonProcess> process, std::string toolchain,
            const Json& report)
      : process_(std::move(process)),
        toolchain_(std::move(toolchain)),
        name_(report["name"].string()),
        inputs_(toolchain_tensors(report["inputs"])),
        outputs_(toolchain_tensors(report["outputs"])) {}

  std::string name() const override { return name_; }

  std::unique_ptr<LoadedProgram> load(const Program& /*program*/) override {
    return std::make_unique<Instance>(*this);
  }

 private:
  class Instance final : public LoadedProgram {
   public:
    explicit Instance(const Simulator& simulator)
        : LoadedProgram(simulator.inputs_, simulator.outputs_),
          process_(simulator.process_),
          toolchain_(simulator.toolchain_) {}

   private:
    void execute(std::span<const Bytes> from, std::span<const MutableBytes> to) override {
      const devices::Channel& channel = process_->control();
      channel.send_text("");
      for (std::size_t i = 0; i < from.size(); ++i) {
        channel.send_bytes(from[i].first(buffer_size(inputs()[i])));
      }
      await_toolchain(channel, toolchain_);
      for (std::size_t i = 0; i < to.size(); ++i) {
        channel.receive_bytes(to[i].first(buffer_size(outputs()[i])));
      }
    }

    std::shared_ptr<devices::PythonProcess> process_;
    std::string toolchain_;
  };

  std::shared_ptr<devices::PythonProcess> process_;
  std::string toolchain_;
  std::string name_;
  std::vector<TensorSpec> inputs_;
  std::vector<TensorSpec> outputs_;
};

}  // namespace

Toolchain::TemporaryFolder::TemporaryFolder() {
  const char* parent = std::getenv("TMPDIR");
  std::string name =
      std::filesystem::absolute(parent != nullptr && *parent != '\0' ? parent : "/tmp") /
      "amble-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) {
    fail(ErrorCode::io, "cannot make a temporary folder for the toolchain ({}); set TMPDIR",
         std::strerror(errno));
  }
  path_ = name;
}

Toolchain::TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

Toolchain::Toolchain(const std::string& description) {
  const devices::DeviceDescription parsed = devices::parse_device(description);
  name_ = parsed.name;
  Json options = Json::object();
  for (const auto& [key, value] : parsed.options) options.set(key, value);
  const Json request = Json::object({{"name", name_},
                                     {"argument", parsed.argument},
                                     {"options", options},
                                     {"parts", parts().string()}});
  const std::string python = devices::python_interpreter();
  process_ = devices::start_python(python, "amble.toolchains.launch", request.dump());
  if (!process_) {
    fail(ErrorCode::unsupported,
         "toolchains are written in Python, but '{}' cannot import amble; install Amble's wheel "
         "with pip, and name that interpreter in AMBLE_PYTHON",
         python);
  }
  await_toolchain(process_->control(), name_);
  const Json needs = Json::parse(process_->control().receive_text(), text("toolchain '{}'", name_));
  target_ = needs["target"].string();
  takes_qdq_ = needs["takes_qdq"].boolean();
}

VendorProgram Toolchain::build() const {
  const devices::Channel& channel = process_->control();
  channel.send_text("");
  await_toolchain(channel, name_);
  const Json report = Json::parse(channel.receive_text(), text("toolchain '{}'", name_));
  VendorProgram program = {.bytes = channel.receive_text(),
                           .format = report["format"].string(),
                           .inputs = toolchain_tensors(report["inputs"]),
                           .outputs = toolchain_tensors(report["outputs"]),
                           .notes = report["notes"].strings()};
  const auto is_plain = [](unsigned char c) { return std::isalnum(c) != 0 || c == '-'; };
  if (program.format.empty() || !std::ranges::all_of(program.format, is_plain)) {
    report["format"].reject("must be an extension of letters and digits, without its dot");
  }
  if (program.bytes.empty()) {
    fail(ErrorCode::unsupported, "toolchain '{}' gave an empty program", name_);
  }
  if (const Json* layers = report.find("cpu_layers")) program.cpu_layers = layers->strings();
  if (const Json* simulator = report.find("simulator")) {
    program.simulator = std::make_shared<Simulator>(process_, name_, *simulator);
  }
  return program;
}

}  // namespace amble::compiler
