#include "graph/node_order.h"

#include <functional>
#include <queue>
#include <set>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "graph/proto.h"

namespace amble::graph {
namespace {

// The indices of the nodes in running order, without those that wait on a cycle.
std::vector<int> running_order(const onnx::GraphProto& graph) {
  std::unordered_map<std::string_view, int> writers;
  for (int index = 0; index < graph.node_size(); ++index) {
    for (const std::string& name : graph.node(index).output()) writers.emplace(name, index);
  }
  writers.erase("");
  std::vector<std::vector<int>> readers(graph.node_size());
  std::vector<int> awaited(graph.node_size());
  std::priority_queue<int, std::vector<int>, std::greater<>> ready;
  for (int index = 0; index < graph.node_size(); ++index) {
    const onnx::NodeProto& node = graph.node(index);
    std::set<std::string> reads = captures_of(node);
    reads.insert(node.input().begin(), node.input().end());
    for (const std::string& name : reads) {
      const auto writer = writers.find(name);
      if (writer == writers.end()) continue;
      readers[writer->second].push_back(index);
      ++awaited[index];
    }
    if (awaited[index] == 0) ready.push(index);
  }
  std::vector<int> order;
  while (!ready.empty()) {
    order.push_back(ready.top());
    ready.pop();
    for (const int reader : readers[order.back()]) {
      if (--awaited[reader] == 0) ready.push(reader);
    }
  }
  return order;
}

}  // namespace

void sort_nodes(onnx::GraphProto& graph) {
  for (onnx::NodeProto& node : *graph.mutable_node()) {
    for (onnx::AttributeProto& attribute : *node.mutable_attribute()) {
      if (attribute.has_g()) sort_nodes(*attribute.mutable_g());
    }
  }
  const std::vector<int> order = running_order(graph);
  if (std::ssize(order) != graph.node_size()) return;
  google::protobuf::RepeatedPtrField<onnx::NodeProto> sorted;
  for (const int index : order) sorted.Add()->Swap(graph.mutable_node(index));
  graph.mutable_node()->Swap(&sorted);
}

}  // namespace amble::graph
