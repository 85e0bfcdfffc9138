#include "host/binding/possible_views.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "base/layout.h"
#include "base/reshape.h"
#include "base/shape.h"
#include "base/strings.h"
#include "base/tensor_spec.h"
#include "host/binding/physical_shape.h"

namespace amble::host {
namespace {

// More axes than this have too many permutations to try.
constexpr std::size_t most_permuted_axes = 5;

void add_usual_orders(const TensorSpec& reported, const Shape& logical,
                      std::vector<PossibleView>& views) {
  constexpr std::array<std::pair<AxisOrder, const char*>, 4> orders = {
      {{AxisOrder::logical, "as in the model"},
       {AxisOrder::channels_last, "channels last"},
       {AxisOrder::channels_first, "channels first"},
       {AxisOrder::channel_blocks, "channels in blocks"}}};
  for (const auto& [order, words] : orders) {
    if (likeness(reported.shape, logical, order) == Likeness::none) continue;
    TensorSpec view = logical_view(reported, logical, order);
    if (view.shape == logical) views.push_back({std::move(view), words});
  }
}

void add_permutations(const TensorSpec& reported, const Shape& logical,
                      std::vector<PossibleView>& views) {
  Shape long_sizes = reported.shape;
  std::erase(long_sizes, 1);
  if (long_sizes.empty() || long_sizes.size() > most_permuted_axes) return;
  const TensorSpec squeezed = with_unit_axes(reported, long_sizes).value_or(reported);
  std::vector<int> order(long_sizes.size());
  std::iota(order.begin(), order.end(), 0);
  do {
    std::optional<TensorSpec> view = with_unit_axes(transposed(squeezed, order), logical);
    if (!view) continue;
    std::vector<std::string> places;
    places.reserve(order.size());
    for (const int axis : order) places.push_back(text("{}", axis));
    const bool moved = !std::ranges::is_sorted(order);
    views.push_back({std::move(*view), moved ? "transposed " + join(places, ",") : "reshaped"});
  } while (std::ranges::next_permutation(order).found);
}

// As 1x80x6400 or 1x6400x80 for 1x80x80x80.
void add_reshapes(const TensorSpec& reported, const Shape& logical,
                  std::vector<PossibleView>& views) {
  if (reported.layout.regions != dense_layout(reported.type, reported.shape).regions ||
      reported.quantization.scales.size() > 1) {
    return;
  }
  const auto under = [&](const Shape& shape) {
    TensorSpec view = reported;
    view.shape = shape;
    view.layout.regions = dense_layout(view.type, shape).regions;
    return view;
  };
  views.push_back({under(logical), "reshaped"});
  if (logical.size() < 3) return;
  Shape channels_at_the_end = logical;
  std::rotate(channels_at_the_end.begin() + 1, channels_at_the_end.begin() + 2,
              channels_at_the_end.end());
  views.push_back({channels_first(under(channels_at_the_end)), "channels last, reshaped"});
}

}  // namespace

std::vector<PossibleView> possible_views(const TensorSpec& reported, const Shape& logical) {
  std::vector<PossibleView> views;
  const std::int64_t count = element_count(reported.shape, reported.name);
  if (count == 0) return views;
  add_usual_orders(reported, logical, views);
  if (count != element_count(logical)) return views;
  add_permutations(reported, logical, views);
  add_reshapes(reported, logical, views);
  return views;
}

}  // namespace amble::host
