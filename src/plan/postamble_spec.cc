#include "amble/postamble.h"
#include "json/json.h"

namespace amble {
namespace {

using json::Json;

void check(const Postamble& choice) {
  if (!choice.kernel.empty() && !choice.fused_kernel.empty()) {
    fail(ErrorCode::invalid_argument,
         "the postamble names both the kernel '{}' and the fused kernel '{}'; keep one",
         choice.kernel, choice.fused_kernel);
  }
  if (choice.kernel.empty() && choice.fused_kernel.empty() && !choice.parameters.empty()) {
    fail(ErrorCode::invalid_argument,
         "the postamble has the parameter '{}' but no kernel to receive it; name a kernel",
         choice.parameters.begin()->first);
  }
  if (choice.parameters.contains("kernel") || choice.parameters.contains("fused_kernel")) {
    fail(ErrorCode::invalid_argument,
         "a kernel's parameter cannot be called 'kernel' or 'fused_kernel'; rename it");
  }
}

Parameter read_parameter(const Json& value) {
  if (value.is_boolean()) return value.boolean();
  if (value.is_number()) return value.number();
  if (value.is_string()) return value.string();
  if (!value.items().empty() && value.items()[0].is_string()) return value.strings();
  return value.numbers();
}

}  // namespace

std::string Postamble::as_spec() const {
  check(*this);
  Json spec = Json::object();
  if (!kernel.empty()) spec.set("kernel", kernel);
  if (!fused_kernel.empty()) spec.set("fused_kernel", fused_kernel);
  for (const auto& [name, value] : parameters) {
    spec.set(name, std::visit([](const auto& held) { return Json(held); }, value));
  }
  return spec.dump();
}

Postamble Postamble::from_spec(std::string_view spec) {
  const Json json = Json::parse(spec, "the postamble", ErrorCode::invalid_argument);
  Postamble choice;
  for (std::size_t i = 0; i < json.keys().size(); ++i) {
    const std::string& key = json.keys()[i];
    const Json& value = json.values()[i];
    if (value.is_null()) continue;
    if (key == "kernel") {
      choice.kernel = value.string();
    } else if (key == "fused_kernel") {
      choice.fused_kernel = value.string();
    } else {
      choice.parameters[key] = read_parameter(value);
    }
  }
  check(choice);
  return choice;
}

}  // namespace amble
