#include "graph/graph.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/shape.h"

namespace amble::graph {

std::vector<std::string> Node::reads() const {
  std::vector<std::string> names = captures;
  names.insert(names.begin(), inputs.begin(), inputs.end());
  std::erase(names, "");
  return names;
}

std::string Node::label() const {
  return text("{} '{}'", op, name.empty() && !outputs.empty() ? outputs[0] : name);
}

bool ValueType::fixed() const {
  return std::ranges::all_of(shape, [](std::int64_t size) { return size >= 0; });
}

std::string ValueType::describe() const {
  return text("{} {}", type_name(type), shape_text(shape));
}

const Tensor* Graph::constant(const std::string& name) const {
  const auto found = constants.find(name);
  return found == constants.end() ? nullptr : found->second.get();
}

const ValueType* Graph::fixed_type(const std::string& name) const {
  const auto found = types.find(name);
  return found != types.end() && found->second.fixed() ? &found->second : nullptr;
}

void Graph::set_constant(const std::string& name, Tensor value) {
  types[name] = {value.type, value.shape};
  value.name = name;
  constants[name] = std::make_shared<const Tensor>(std::move(value));
}

}  // namespace amble::graph
