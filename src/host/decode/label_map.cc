#include "host/decode/label_map.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "base/error.h"
#include "kernels/labels.h"

namespace amble::host {
namespace {

using kernels::ColumnGroup;

// Drops the side of a tap that has no weight. If that pixel had another label, it would make the
// resizer blend scores where copying a label is enough.
Tap simplified(Tap tap, int original) {
  ensure(std::min(tap.first, tap.second) >= 0 && std::max(tap.first, tap.second) < original);
  if (tap.weight == 0) return {tap.first, tap.first, 0};
  if (tap.weight == 1) return {tap.second, tap.second, 0};
  return tap;
}

ColumnGroup group_of(const std::vector<Tap>& columns, int start, int count, int original_width) {
  ColumnGroup group = {.lowest = original_width, .start = start, .count = count};
  for (int i = 0; i < kernels::label_group; ++i) {
    const Tap tap = simplified(columns[start + std::min(i, count - 1)], original_width);
    group.first[i] = tap.first;
    group.second[i] = tap.second;
    group.weight[i] = tap.weight;
    group.lowest = std::min({group.lowest, tap.first, tap.second});
    group.highest = std::max({group.highest, tap.first, tap.second});
  }
  return group;
}

// Cuts the result's columns into groups of one SIMD vector each. A group is cheapest if it reads
// few columns of the original. So every length is tried for the first group, which shifts all the
// others, and the cut with the fewest reads is kept.
std::vector<ColumnGroup> group_columns(const std::vector<Tap>& columns, int original_width) {
  const int width = static_cast<int>(columns.size());
  std::vector<ColumnGroup> best;
  std::int64_t fewest_reads = std::numeric_limits<std::int64_t>::max();
  for (int first_count = kernels::label_group; first_count > 0; --first_count) {
    std::vector<ColumnGroup> groups;
    std::int64_t reads = 0;
    for (int start = 0; start < width; start += groups.back().count) {
      const int count = std::min(start == 0 ? first_count : kernels::label_group, width - start);
      groups.push_back(group_of(columns, start, count, original_width));
      reads += groups.back().highest - groups.back().lowest + 1;
    }
    if (reads >= fewest_reads) continue;
    fewest_reads = reads;
    best = std::move(groups);
  }
  return best;
}

// Consecutive rows of the result that read the same original rows.
struct Band {
  int upper = 0;
  int lower = 0;
  int start = 0;
  int rows = 0;
};

// How many original rows to hold at once: a few if the bands go down the original, and otherwise
// all.
int strip_height(const std::vector<Band>& bands, int original_height) {
  constexpr int few_rows = 16;
  const auto is_thin = [](const Band& band) {
    return band.lower == band.upper || band.lower == band.upper + 1;
  };
  const bool go_down =
      std::ranges::is_sorted(bands, {}, &Band::upper) && std::ranges::all_of(bands, is_thin);
  return go_down ? std::min(few_rows, original_height) : original_height;
}

}  // namespace

// A class that wins at every original pixel around a group of columns wins in between too. So the
// original is labelled first, and scores are resized only where its labels disagree.
class LabelResizer::Impl {
 public:
  Impl(int classes, Size original, const std::vector<Tap>& columns, const std::vector<Tap>& rows)
      : classes_(classes),
        original_(original),
        width_(std::ssize(columns)),
        groups_(group_columns(columns, original.width)),
        contenders_(classes),
        survivors_(classes) {
    ensure(classes > 0 && classes <= 0xffff);
    for (const Tap& row : rows) add_row(simplified(row, original.height));
    disputed_.reserve(groups_.size());
    strip_height_ = strip_height(bands_, original.height);
    // Planes whose size is a power of two would all fall into the same sets of the cache.
    constexpr int plane_gap = 80;
    original_labels_.resize(static_cast<std::size_t>(strip_height_) * original.width);
    class_stride_ = static_cast<int>(original_labels_.size()) + plane_gap;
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
                                       .source_width = original_.width,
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
    return static_cast<std::size_t>(row - strip_top_) * original_.width;
  }

  void read_strip(const ReadScores& read, int top) {
    strip_top_ = strip_height_ == original_.height ? 0 : top;
    strip_end_ = std::min(strip_top_ + strip_height_, original_.height);
    const int begin = strip_top_ * original_.width;
    const int end = strip_end_ * original_.width;
    read(begin, end, class_stride_, scores_.data());
    kernels::best_classes(scores_.data(), classes_, class_stride_, end - begin,
                          original_labels_.data());
  }

  void add_row(Tap tap) {
    if (bands_.empty() || bands_.back().upper != tap.first || bands_.back().lower != tap.second) {
      bands_.push_back({tap.first, tap.second, static_cast<int>(weights_.size())});
    }
    ++bands_.back().rows;
    weights_.push_back(tap.weight);
  }

  // Labels one row where the original decides it, and lists the other groups as disputed.
  void label_agreed(const Band& band, std::uint16_t* row) {
    const std::uint16_t* upper = &original_labels_[row_start(band.upper)];
    const std::uint16_t* lower = &original_labels_[row_start(band.lower)];
    disputed_.clear();
    for (const ColumnGroup& group : groups_) {
      const std::uint16_t label = upper[group.lowest];
      int differences = 0;
      for (int x = group.lowest; x <= group.highest; ++x) {
        differences |= (upper[x] ^ label) | (lower[x] ^ label);
      }
      if (differences == 0 && group.count == kernels::label_group) {
        std::fill_n(row + group.start, kernels::label_group, label);
      } else {
        disputed_.push_back(&group);
      }
    }
  }

  int classes_;
  Size original_;
  std::int64_t width_;
  std::vector<ColumnGroup> groups_;
  std::vector<Band> bands_;
  std::vector<float> weights_;
  int strip_height_ = 0;
  int strip_top_ = 0;
  int strip_end_ = 0;
  int class_stride_ = 0;
  std::vector<float> scores_;                   // Of the rows that are held.
  std::vector<std::uint16_t> original_labels_;  // The best class of each of their pixels.
  std::vector<const ColumnGroup*> disputed_;
  std::vector<kernels::Contender> contenders_;
  std::vector<std::int32_t> survivors_;
};

LabelResizer::LabelResizer(int classes, Size original, const std::vector<Tap>& columns,
                           const std::vector<Tap>& rows)
    : impl_(std::make_unique<Impl>(classes, original, columns, rows)) {}

LabelResizer::~LabelResizer() = default;

void LabelResizer::run(const ReadScores& read, std::span<std::uint16_t> labels) {
  impl_->run(read, labels);
}

}  // namespace amble::host
