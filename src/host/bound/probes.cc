#include "host/bound/probes.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <optional>
#include <set>

#include "base/element.h"
#include "host/bound/hints.h"
#include "host/bound/word_keys.h"
#include "host/program/bounds.h"

// To find a ceiling, we fix the key of one element, let every other element take any value, and
// work out bounds on the score with interval arithmetic. For score = sigmoid(a) * sigmoid(b),
// fixing `a` gives the ceiling sigmoid(a) * 1.
//
// The value that is fixed is called the pivot. It is a load, or a tree of max and min over loads.
// Such a tree always equals one of its loads, so each of them becomes a probe with the same
// ceiling.
namespace amble::host {
namespace {

using kernels::Op;

using ByteBounds = std::array<Bounds, 256>;

// A score with more operations or pivots than this gets no probes, since its bounds would be slow
// to work out and too wide to rule out any row.
constexpr std::size_t most_operations = 64;
constexpr std::size_t most_pivots = 4;

Bounds bounds_for_word_key(const BoundLoad& load, int key) {
  const auto value = [&](std::int64_t code) {
    return Bounds::of((static_cast<float>(code) - load.zero_point) * load.scale);
  };
  return hull(value(lowest_word(key)), value(lowest_word(key + 1) - 1));
}

bool may_be_probability(const Bounds& key) {
  return key.lowest >= 0 && key.lowest <= 1;
}

class ProbeFinder {
 public:
  // A float could hold any number, so in objectness * class neither factor alone limits the
  // product. In practice both lie from 0 to 1. The bounds assume that of the loads in
  // `probabilities`. To stay right, every set also probes those loads, and passes any row in which
  // one lies outside.
  explicit ProbeFinder(const BoundSegment& segment, std::set<Value> probabilities = {})
      : segment_(segment), probabilities_(std::move(probabilities)) {
    for (Value value = 0; value < std::ssize(segment.code); ++value) {
      free_.push_back(unconstrained(value));
      const Instruction& instruction = segment.code[value];
      const bool chooses = instruction.op == Op::max || instruction.op == Op::min;
      const auto is_pivot = [&](Value operand) -> bool { return is_pivot_[operand]; };
      is_pivot_.push_back(instruction.op == Op::load ||
                          (chooses && std::ranges::all_of(instruction.operands(), is_pivot)));
    }
  }

  std::vector<ProbeSet> find() {
    for (const Value score : rival_scores()) {
      std::optional<Cone> cone = cone_of(score);
      if (!cone) return {};
      cones_.push_back(std::move(*cone));
    }
    std::vector<ProbeSet> sets;
    std::vector<Value> shared;
    for (const Value pivot : cones_[0].pivots) {
      const auto has_it = [&](const Cone& cone) { return cone.pivots.contains(pivot); };
      if (!std::ranges::all_of(cones_, has_it)) continue;
      shared.push_back(pivot);
      add_sets(std::vector<Value>(cones_.size(), pivot), sets);
    }
    if (shared.size() == cones_[0].pivots.size() && cones_.size() == 1) return sets;
    std::vector<Value> own;
    for (const Cone& cone : cones_) {
      if (cone.pivots.empty()) return sets;
      const auto is_own = [&](Value pivot) { return std::ranges::count(shared, pivot) == 0; };
      const auto found = std::ranges::find_if(cone.pivots, is_own);
      own.push_back(found != cone.pivots.end() ? *found : *cone.pivots.begin());
    }
    add_sets(own, sets);
    return sets;
  }

  // The float loads that are factors of a score with no upper bound. They are worth a second
  // search, as `probabilities`. Call it after find.
  std::set<Value> unbounded_factors() const {
    const auto is_unbounded = [&](Value value) { return free_[value].highest == INFINITY; };
    const bool objectness = std::ranges::any_of(segment_.columns[Role::objectness], is_unbounded);
    std::set<Value> factors;
    for (const Cone& cone : cones_) {
      if (cone.pivots.size() < 2 || !(objectness || is_unbounded(cone.score))) continue;
      for (const Value pivot : cone.pivots) {
        const BoundLoad* load = segment_.load_at(pivot);
        if (load != nullptr && is_floating(load->type)) factors.insert(pivot);
      }
    }
    return factors;
  }

 private:
  // The instructions that one score is computed from. The search for them stops at pivots.
  struct Cone {
    Value score = 0;
    std::set<Value> operations;
    std::set<Value> pivots;
  };

  bool has_word_key(const BoundLoad& load) const {
    return load.type == ElementType::int32 &&
           has_word_keys(segment_.specs.at(load.bytes[0].tensor));
  }

  Bounds bounds_for_key(const BoundLoad& load, int key) const {
    if (load.values >= 0) return Bounds::of(segment_.byte_tables[load.values][key]);
    return has_word_key(load) ? bounds_for_word_key(load, key) : load.values_with_top_byte(key);
  }

  // Loads that give the same values for the same key share their bounds.
  const ByteBounds& byte_bounds(const BoundLoad& load) {
    const auto [entry, is_new] = byte_bounds_.try_emplace(
        {load.values, load.type, has_word_key(load), load.zero_point, load.scale});
    for (int key = 0; is_new && key < 256; ++key) entry->second[key] = bounds_for_key(load, key);
    return entry->second;
  }

  // For a + b + c, the terms a, b and c. Empty if any of them may be negative.
  const std::set<Value>& positive_terms(Value sum) {
    const auto [entry, is_new] = positive_terms_.try_emplace(sum);
    std::set<Value>& terms = entry->second;
    if (!is_new) return terms;
    for (; segment_.code[sum].op == Op::add; sum = segment_.code[sum].arguments[0]) {
      terms.insert(segment_.code[sum].arguments[1]);
    }
    terms.insert(sum);
    if (std::ranges::any_of(terms, [&](Value term) { return free_[term].lowest < 0; })) {
      terms.clear();
    }
    return terms;
  }

  Bounds unconstrained(Value value) {
    const auto [op, arguments] = segment_.code[value];
    if (op == Op::constant) return Bounds::of(std::bit_cast<float>(arguments[0]));
    if (op == Op::reduced) return {};
    const bool is_share = op == Op::div && positive_terms(arguments[1]).contains(arguments[0]);
    if (is_share) return {0, 1, true};  // As each result of a softmax is.
    Bounds all = {INFINITY, -INFINITY, false};
    if (op == Op::table) {
      for (const float number : segment_.tables[arguments[0]]) all = hull(all, Bounds::of(number));
    } else if (op == Op::load) {
      const bool takes_any_key = !probabilities_.contains(value);
      for (const Bounds& part : byte_bounds(segment_.loads[arguments[0]])) {
        if (takes_any_key || may_be_probability(part)) all = hull(all, part);
      }
    } else {
      const auto operand = [&](int i) {
        return i < kernels::operand_count(op) ? free_[arguments[i]] : all;
      };
      return bounds_of(op, operand(0), operand(1), operand(2));
    }
    return all;
  }

  bool reads_only_data(const Instruction& instruction) const {
    return std::ranges::all_of(instruction.operands(), [&](Value operand) {
      const Op op = segment_.code[operand].op;
      return op != Op::constant && op != Op::table;
    });
  }

  // The scores of which at least one must pass. Where a score is max(a, b), these are a and b.
  std::set<Value> rival_scores() const {
    const std::vector<Value>& columns = segment_.columns[Role::scores];
    std::set<Value> rivals;
    for (std::set<Value> pending(columns.begin(), columns.end()); !pending.empty();) {
      const Value value = pending.extract(*pending.rbegin()).value();
      const Instruction& instruction = segment_.code[value];
      if (instruction.op == Op::max && !is_pivot_[value] && reads_only_data(instruction)) {
        pending.insert(instruction.operands().begin(), instruction.operands().end());
      } else {
        rivals.insert(value);
      }
    }
    return rivals;
  }

  // Whether the instruction combines two values from the data so that neither limits the result. In
  // a - b, a low `a` still gives a high result if `b` is lower. Probing either would pass almost
  // every row, so the search for pivots stops here.
  bool mixes_data(const Instruction& instruction) const {
    constexpr std::array mixing = {Op::add, Op::sub, Op::div, Op::less, Op::less_equal, Op::equal};
    return std::ranges::count(mixing, instruction.op) > 0 && reads_only_data(instruction);
  }

  std::optional<Cone> cone_of(Value score) const {
    Cone cone{.score = score};
    std::vector<Value> pending = segment_.columns[Role::objectness];
    pending.push_back(score);
    while (!pending.empty()) {
      const Value value = pending.back();
      pending.pop_back();
      const std::span<const Value> operands = segment_.code[value].operands();
      if (is_pivot_[value]) {
        cone.pivots.insert(value);
      } else if (!operands.empty() && !mixes_data(segment_.code[value]) &&
                 cone.operations.insert(value).second) {
        pending.insert(pending.end(), operands.begin(), operands.end());
      }
      if (cone.operations.size() > most_operations || cone.pivots.size() > most_pivots) return {};
    }
    return cone;
  }

  std::vector<const BoundLoad*> loads_under(Value pivot) const {
    std::vector<const BoundLoad*> loads;
    for (std::set<Value> pending = {pivot}; !pending.empty();) {
      const Value value = pending.extract(*pending.rbegin()).value();
      const std::span<const Value> operands = segment_.code[value].operands();
      pending.insert(operands.begin(), operands.end());
      if (const BoundLoad* load = segment_.load_at(value)) loads.push_back(load);
    }
    return loads;
  }

  // How a score's bounds follow from its pivot's, with no addresses in it. So the 80 classes of a
  // head have equal formulas, and their ceiling is worked out once. Slot 0 stands for the pivot.
  // Each other slot is either an operation on earlier slots, or a value with fixed bounds.
  using Formula = std::vector<std::pair<Instruction, Bounds>>;

  Formula formula_of(const Cone& cone, Value pivot) const {
    Formula formula(1);
    std::map<Value, Value> slots = {{pivot, 0}};
    const auto slot_of = [&](Value value) {
      const auto [entry, is_new] = slots.try_emplace(value, formula.size());
      if (is_new) formula.emplace_back(Instruction{}, free_[value]);
      return entry->second;
    };
    for (const Value value : cone.operations) {
      Instruction instruction = {segment_.code[value].op};
      std::ranges::transform(segment_.code[value].operands(), instruction.arguments.begin(),
                             slot_of);
      slots[value] = static_cast<Value>(formula.size());
      formula.emplace_back(instruction, Bounds{});
    }
    const std::vector<Value>& objectness = segment_.columns[Role::objectness];
    const Value score = slot_of(cone.score);
    const Instruction last = objectness.empty()
                                 ? Instruction{Op::max, {score, score}}
                                 : Instruction{Op::mul, {score, slot_of(objectness[0])}};
    formula.emplace_back(last, Bounds{});
    return formula;
  }

  const ByteTable& ceiling(const Formula& formula, const BoundLoad& load) {
    const ByteBounds& pivot = byte_bounds(load);
    const auto [entry, is_new] = ceilings_.try_emplace({formula, &pivot});
    std::vector<Bounds> slots(formula.size());
    for (int top = 0; is_new && top < 256; ++top) {
      slots[0] = pivot[top];
      for (std::size_t slot = 1; slot < slots.size(); ++slot) {
        const auto& [op, reads] = formula[slot].first;
        slots[slot] = op == Op::constant
                          ? formula[slot].second
                          : bounds_of(op, slots[reads[0]], slots[reads[1]], slots[reads[2]]);
      }
      entry->second[top] = slots.back().highest;
    }
    return entry->second;
  }

  static void raise(std::map<ByteAddress, ByteTable>& ceilings, ByteAddress address,
                    const ByteTable& ceiling) {
    ByteTable& known = ceilings.try_emplace(address, ceiling).first->second;
    for (int top = 0; top < 256; ++top) known[top] = std::max(known[top], ceiling[top]);
  }

  // The classes of a head share their ceiling and their scale, so this is worked out once for all.
  const ByteTable& hinted(const ByteTable& table, const BoundLoad& load) {
    const int tensor = load.bytes[0].tensor;
    const auto [entry, is_new] = hinted_ceilings_.try_emplace({&table, tensor});
    if (is_new) {
      entry->second =
          hinted_ceiling(table, segment_.hints.at(tensor), load, segment_.loads[load.bound]);
    }
    return entry->second;
  }

  static ProbeSet gathered(const std::map<ByteAddress, ByteTable>& ceilings) {
    ProbeSet set;
    std::map<ByteTable, int> numbers;
    for (const auto& [address, ceiling] : ceilings) {
      const auto [entry, is_new] = numbers.try_emplace(ceiling, set.ceilings.size());
      if (is_new) set.ceilings.push_back(ceiling);
      set.probes[address] = entry->second;
    }
    return set;
  }

  // Probes that pass a row at any threshold if a load in `probabilities_` lies outside 0 to 1.
  std::map<ByteAddress, ByteTable> guards() {
    const auto ceiling_of = [](const Bounds& key) {
      return may_be_probability(key) ? -INFINITY : INFINITY;
    };
    std::map<ByteAddress, ByteTable> ceilings;
    for (const Value value : probabilities_) {
      const BoundLoad& load = *segment_.load_at(value);
      ByteTable table;
      std::ranges::transform(byte_bounds(load), table.begin(), ceiling_of);
      raise(ceilings, load.bytes.back(), table);
    }
    return ceilings;
  }

  // Adds the set that probes one pivot for each score. If the device gives a bound for all of those
  // loads (see GateHint), also adds the set that probes the bounds instead.
  void add_sets(const std::vector<Value>& pivots, std::vector<ProbeSet>& sets) {
    std::map<ByteAddress, ByteTable> direct = guards();
    std::map<ByteAddress, ByteTable> by_bounds = direct;
    bool all_hinted = true;
    bool exact = true;
    for (std::size_t column = 0; column < cones_.size(); ++column) {
      const Formula formula = formula_of(cones_[column], pivots[column]);
      for (const BoundLoad* load : loads_under(pivots[column])) {
        const ByteTable& table = ceiling(formula, *load);
        raise(direct, has_word_key(*load) ? load->bytes.front() : load->bytes.back(), table);
        all_hinted = all_hinted && load->bound >= 0;
        if (!all_hinted) continue;
        const BoundLoad& bound = segment_.loads[load->bound];
        raise(by_bounds, bound.bytes.back(), hinted(table, *load));
        exact = exact && is_exact(segment_.hints.at(load->bytes[0].tensor), *load, bound);
      }
    }
    sets.push_back(gathered(direct));
    if (!all_hinted) return;
    sets.push_back(gathered(by_bounds));
    sets.back().loose = !exact;
  }

  const BoundSegment& segment_;
  std::set<Value> probabilities_;
  std::vector<Bounds> free_;  // The bounds of each value when no key is fixed.
  std::vector<bool> is_pivot_;
  std::map<Value, std::set<Value>> positive_terms_;
  std::vector<Cone> cones_;
  std::map<std::tuple<int, ElementType, bool, float, float>, ByteBounds> byte_bounds_;
  std::map<std::pair<Formula, const ByteBounds*>, ByteTable> ceilings_;
  std::map<std::pair<const ByteTable*, int>, ByteTable> hinted_ceilings_;
};

}  // namespace

std::vector<ProbeSet> derive_probes(const BoundSegment& segment) {
  ProbeFinder finder(segment);
  std::vector<ProbeSet> sets = finder.find();
  const std::set<Value> factors = finder.unbounded_factors();
  if (factors.empty()) return sets;
  std::ranges::move(ProbeFinder(segment, factors).find(), std::back_inserter(sets));
  return sets;
}

}  // namespace amble::host
