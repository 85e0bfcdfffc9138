#include "compile/check/chain.h"

#include <utility>

namespace amble::compiler {

void Chain::add(graph::Graph graph, const graph::SessionOptions& options) {
  Link link{.inputs = graph.inputs};
  link.session = std::make_shared<const graph::Session>(std::move(graph), options);
  links_.push_back(std::move(link));
}

Values Chain::run(Values values) const {
  for (const auto& [names, session] : links_) {
    std::vector<Tensor> inputs;
    inputs.reserve(names.size());
    for (const std::string& name : names) inputs.push_back(values.at(name));
    std::vector<Tensor> outputs;
    session->run(inputs, outputs);
    for (Tensor& output : outputs) std::swap(values[std::string(output.name)], output);
  }
  return values;
}

}  // namespace amble::compiler
