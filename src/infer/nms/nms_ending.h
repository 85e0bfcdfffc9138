#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "graph/graph.h"
#include "graph/session.h"
#include "infer/nms/row_tables.h"

namespace amble::infer {

/// A column of the graph's outputs, which have a row for each detection.
struct ResultColumn {
  enum class Kind {
    copy,         ///< An element of a tensor that was computed before the NMS.
    class_index,  ///< The class that the NMS picked.
    row_index,    ///< The row that the NMS picked.
    zero,         ///< As the number of the sample is, or the class where there is only one.
  };

  int output = 0;  ///< An index into NmsEnding::outputs.
  int column = 0;
  bool is_integer = false;  ///< The output has an integer type.
  Kind kind = Kind::copy;
  TensorColumn copied;            ///< What is copied when the NMS picks class 0.
  std::int64_t class_stride = 0;  ///< How far that moves in its tensor for each further class.
};

/// The nodes after a NonMaxSuppression, which turn its picks into the graph's outputs.
///
/// Exporters spell them in many ways, so they are not matched against patterns. They are checked to
/// only move, pad and sort the data, and are then run on tensors whose every element holds a number
/// of its own, with picks of our choice. Each number in the outputs shows where it came from.
class NmsEnding {
 public:
  /// The NMS picks among `rows` rows and `classes` classes. Returns nothing if the nodes compute
  /// with the data, or if some column is of no known kind. Throws if ONNX Runtime cannot run them.
  static std::optional<NmsEnding> find(const graph::Graph& graph, const graph::Node& nms,
                                       std::int64_t rows, std::int64_t classes);

  /// The graph's outputs that depend on the NMS.
  const std::vector<std::string>& outputs() const { return output_names_; }

  /// The columns of all those outputs, apart from any that only counts the detections.
  const std::vector<ResultColumn>& columns() const { return columns_; }

  /// A task's selector for neighbouring columns of one output.
  std::string selector(const ResultColumn& first, int count) const;

  /// How many of `picks` detections come out. Returns nothing unless they are those with the best
  /// scores, each once and with all its columns, and every other row has a score of 0 or less.
  std::optional<std::int64_t> count_kept(const ResultColumn& score, std::int64_t picks) const;

 private:
  struct Pick {
    std::int64_t label = 0;
    std::int64_t row = 0;
  };

  // How an output holds its rows.
  struct Table {
    int width = 0;  // 0 for an output of one number.
    bool has_batch = false;
    bool has_columns = false;
  };

  NmsEnding(const graph::Graph& ending, const std::string& picks, std::int64_t rows,
            std::int64_t classes);

  std::vector<Tensor> run(std::vector<Tensor> inputs, std::span<const Pick> picks) const;
  bool find_tables();
  bool find_columns();
  bool identify(ResultColumn& column, double at_first, double row_step, double class_step) const;
  std::size_t input_number(const std::string& name) const;
  double expected(const ResultColumn& column, Pick pick, const std::vector<Tensor>& inputs) const;

  graph::Session session_;
  std::int64_t rows_;
  std::int64_t classes_;
  std::string picks_name_;
  std::vector<Tensor> inputs_;            // Each element holds its own number, or "tag".
  std::vector<std::int64_t> first_tags_;  // For each input.
  std::vector<std::string> output_names_;
  std::vector<Table> tables_;
  std::vector<ResultColumn> columns_;
};

}  // namespace amble::infer
