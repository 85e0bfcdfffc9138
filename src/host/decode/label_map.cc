#include "host/label_map.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "base/error.h"
#include "kernels/labels.h"

namespace amble {
namespace {

using kernels::ColumnGroup;
using kernels::label_group;

// A source index with no weight is not read, so that it cannot spoil a group's agreement.
Tap simplified(Tap tap, int source) {
  ensure(std::min(tap.first, tap.second) >= 0 && std::max(tap.first, tap.second) < source);
  if (tap.weight == 0) return {tap.first, tap.first, 0};
  if (tap.weight == 1) return {tap.second, tap.second, 0};
  return tap;
}

ColumnGroup group_of(const std::vector<Tap>& columns, int start, int count, int source_width) {
  ColumnGroup group = {.lowest = source_width, .start = start, .count = count};
  for (int i = 0; i < label_group; ++i) {
    const Tap tap = simplified(columns[start + std::min(i, count - 1)], source_width);
    group.first[i] = tap.first;
    group.second[i] = tap.second;
    group.weight[i] = tap.weight;
    group.lowest = std::min({group.lowest, tap.first, tap.second});
    group.highest = std::max({group.highest, tap.first, tap.second});
  }
  return group;
}

// The fewer source columns a group reads, the fewer classes can win in it. So the first group is
// cut short where that lets the others start with a source column.
std::vector<ColumnGroup> group_columns(const std::vector<Tap>& columns, int source_width) {
  const int width = static_cast<int>(columns.size());
  std::vector<ColumnGroup> best;
  std::int64_t fewest_reads = std::numeric_limits<std::int64_t>::max();
  for (int first_count = label_group; first_count > 0; --first_count) {
    std::vector<ColumnGroup> groups;
    std::int64_t reads = 0;
    for (int start = 0; start < width; start += groups.back().count) {
      const int count = std::min(start == 0 ? first_count : label_group, width - start);
      groups.push_back(group_of(columns, start, count, source_width));
      reads += groups.back().highest - groups.back().lowest + 1;
    }
    if (reads >= fewest_reads) continue;
    fewest_reads = reads;
    best = std::move(groups);
  }
  return best;
}

// Consecutive rows of the result that read the same source rows.
struct Band {
  int upper = 0;
  int lower = 0;
  int start = 0;
  int rows = 0;
};

// How many source rows to hold at once: a few if the bands go down the source, and otherwise all.
int strip_height(const std::vector<Band>& bands, int source_height) {
  constexpr int few_rows = 16;
  const auto is_thin = [](const Band& band) {
    return band.lower == band.upper || band.lower == band.upper + 1;
  };
  const bool go_down =
      std::ranges::is_sorted(bands, {}, &Band::upper) && std::ranges::all_of(bands, is_thin);
  return go_down ? std::min(few_rows, source_height) : source_height;
}

}  // namespace

// A class that wins at every source pixel around a group of columns wins in between too. So the
// source is labelled first, and scores are resized only where its labels disagree.
class LabelResizer::Impl {
 public:
  Impl(int classes, Size source, const std::vector<Tap>& columns, const std::vector<Tap>& rows)
      : classes_(classes),
        source_(source),
        width_(std::ssize(columns)),
        groups_(group_columns(columns, source.width)),
        contenders_(classes),
        survivors_(classes) {
    ensure(classes > 0 && classes <= 0xffff);
    for (const Tap& row : rows) add_row(simplified(row, source.height));
    disputed_.reserve(groups_.size());
    strip_height_ = strip_height(bands_, source.height);
    // Planes whose size is a power of two would all fall into the same sets of the cache.
    constexpr int plane_gap = 80;
    source_labels_.resize(static_cast<std::size_t>(strip_height_) * source.width);
    class_stride_ = static_cast<int>(source_labels_.size()) + plane_gap;
    scores_.resize(static_cast<std::size_t>(classes) * class_stride_);
  }

  void run(const ReadScores& read, std::span<std::uint16_t> labels) {
    ensure(labels.size() == width_ * weights_.size());
    strip_end_ = 0;
    for (const Band& band : bands_) {
      if (band.lower >= strip_end_) read_strip(read, band.upper);
      std::uint16_t* top = labels.data() + band.start * width_;
      label_agreed(band, top);
      for (int row = 1; row < band.rows; ++row) std::copy_n(top, width_, top + row * width_);
      const kernels::LabelBand view = {.upper = &scores_[row_start(band.upper)],
                                       .lower = &scores_[row_start(band.lower)],
                                       .class_stride = class_stride_,
                                       .classes = classes_,
                                       .source_width = source_.width,
                                       .weights = &weights_[band.start],
                                       .rows = band.rows,
                                       .labels = top,
                                       .width = width_};
      for (const ColumnGroup* group : disputed_) {
        kernels::label_columns(view, *group, contenders_.data(), survivors_.data());
      }
    }
  }

 private:
  std::size_t row_start(int row) const {
    return static_cast<std::size_t>(row - strip_top_) * source_.width;
  }

  void read_strip(const ReadScores& read, int top) {
    strip_top_ = strip_height_ == source_.height ? 0 : top;
    strip_end_ = std::min(strip_top_ + strip_height_, source_.height);
    const int begin = strip_top_ * source_.width;
    const int end = strip_end_ * source_.width;
    read(begin, end, class_stride_, scores_.data());
    kernels::best_classes(scores_.data(), classes_, class_stride_, end - begin,
                          source_labels_.data());
  }

  void add_row(Tap tap) {
    if (bands_.empty() || bands_.back().upper != tap.first || bands_.back().lower != tap.second) {
      bands_.push_back({tap.first, tap.second, static_cast<int>(weights_.size())});
    }
    ++bands_.back().rows;
    weights_.push_back(tap.weight);
  }

  // Labels one row where the source decides it, and lists the other groups as disputed.
  void label_agreed(const Band& band, std::uint16_t* row) {
    const std::uint16_t* upper = &source_labels_[row_start(band.upper)];
    const std::uint16_t* lower = &source_labels_[row_start(band.lower)];
    disputed_.clear();
    for (const ColumnGroup& group : groups_) {
      const std::uint16_t label = upper[group.lowest];
      int differences = 0;
      for (int x = group.lowest; x <= group.highest; ++x) {
        differences |= (upper[x] ^ label) | (lower[x] ^ label);
      }
      if (differences == 0 && group.count == label_group) {
        std::fill_n(row + group.start, label_group, label);
      } else {
        disputed_.push_back(&group);
      }
    }
  }

  int classes_;
  Size source_;
  std::int64_t width_;
  std::vector<ColumnGroup> groups_;
  std::vector<Band> bands_;
  std::vector<float> weights_;
  int strip_height_ = 0;
  int strip_top_ = 0;
  int strip_end_ = 0;
  int class_stride_ = 0;
  std::vector<float> scores_;                 // Of the strip.
  std::vector<std::uint16_t> source_labels_;  // Likewise.
  std::vector<const ColumnGroup*> disputed_;
  std::vector<kernels::Contender> contenders_;
  std::vector<std::int32_t> survivors_;
};

LabelResizer::LabelResizer(int classes, Size source, const std::vector<Tap>& columns,
                           const std::vector<Tap>& rows)
    : impl_(std::make_unique<Impl>(classes, source, columns, rows)) {}

LabelResizer::~LabelResizer() = default;

void LabelResizer::run(const ReadScores& read, std::span<std::uint16_t> labels) {
  impl_->run(read, labels);
}

}  // namespace amble
