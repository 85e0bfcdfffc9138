#pragma once

#include <map>
#include <vector>

#include "compile/quantize/quantize.h"
#include "compile/quantize/treatment.h"
#include "compile/split/parts.h"

namespace amble::compiler {

/// A model with every choice of its quantization made, but still in float.
struct Design {
  Techniques techniques;
  ChannelFactors factors;
  SourceModel source;  ///< Its graph has those factors, and the rest describes that graph.
  Partition partition;
  Calibration calibration;
  Rounding rounding;
};

/// Makes designs for one model on one target. Its arguments must outlive it.
class Designer {
 public:
  Designer(const SourceModel& source, const Target& target, const Calibration& calibration,
           PartitionOptions options);

  const SourceModel& source() const { return source_; }
  const Target& target() const { return target_; }

  /// The nodes that need room in their ranges, as their planes are much coarser than the photo.
  /// Their channels answer to kinds of object, which a few photos may not have shown. It is empty
  /// if there were enough photos, and for symmetric scales, which have no codes to spare.
  const std::vector<int>& coarse_nodes() const { return coarse_nodes_; }

  /// Roomy ranges for the coarse nodes, whole ranges for the others, and nothing else.
  Techniques plain() const;

  /// Of the source's own graph.
  const Partition& partition_for(const Techniques& techniques);

  Design design(const Techniques& techniques);

 private:
  const SourceModel& source_;
  const Target& target_;
  const Calibration& calibration_;
  PartitionOptions options_;
  std::vector<int> coarse_nodes_;
  std::map<std::vector<int>, Partition> partitions_;  // By the nodes that were sent to the host.
};

/// Rounds parts of the design's graph. `inputs` are those that no part computes.
void round_parts(std::vector<Part>& parts, const std::vector<std::string>& inputs,
                 const Design& design, const QuantizationStyle& style);

/// All of the design's parts, rounded.
std::vector<Part> rounded_parts(const Design& design, const QuantizationStyle& style);

}  // namespace amble::compiler
