#include "compile/target/condition_words.h"

#include <algorithm>
#include <map>
#include <string_view>
#include <utility>

#include "base/error.h"
#include "base/strings.h"

namespace amble::compiler {
namespace {

using Phrases = std::map<std::string_view, std::string_view>;
using Words = std::vector<std::string>;

// A fact that is in neither this table nor the next is an attribute, and keeps ONNX's name.
const Phrases fact_nouns = {{"axis", "the axis"},
                            {"blocksize", "the block size"},
                            {"broadcast", "the smaller operand"},
                            {"c", "the number of input channels"},
                            {"consumer", "the operator after it on the device"},
                            {"dilation", "the dilation"},
                            {"group", "the number of groups"},
                            {"h", "the input height"},
                            {"kernel", "the kernel size"},
                            {"kernel[0]", "the kernel height"},
                            {"kernel[1]", "the kernel width"},
                            {"max", "the upper bound"},
                            {"min", "the lower bound"},
                            {"mode", "the mode"},
                            {"n", "the batch size"},
                            {"operands", "the number of inputs that are not constant"},
                            {"out", "the output shape"},
                            {"out[1]", "the number of output channels"},
                            {"out[2]", "the output height"},
                            {"out[2,3]", "the output size"},
                            {"out[3]", "the output width"},
                            {"out_rank", "the number of output axes"},
                            {"pads", "the padding"},
                            {"perm", "the order of the axes"},
                            {"producer", "the operator before it on the device"},
                            {"rank", "the number of input axes"},
                            {"shape", "the input shape"},
                            {"steps", "the step"},
                            {"stride", "the stride"},
                            {"value", "the constant operand"},
                            {"w", "the input width"},
                            {"weights", "the number of weights"}};

// The facts that are 1 or 0, with the words for each.
const std::map<std::string_view, std::pair<std::string_view, std::string_view>> fact_clauses = {
    {"attention", {"it is part of an attention block", "it is outside any attention block"}},
    {"ceil_mode", {"it rounds its output size up", "it rounds its output size down"}},
    {"count_include_pad", {"its mean counts the padding", "its mean leaves out the padding"}},
    {"depthwise", {"it is depthwise", "it is not depthwise"}},
    {"keepdims", {"it keeps the reduced axes", "it drops the reduced axes"}},
    {"swish", {"it is part of a swish activation", "it is no part of a swish activation"}},
    {"trans_a", {"it transposes its first input", "it does not transpose its first input"}}};

const Phrases broadcast_words = {{"channel", "one number for each channel"},
                                 {"other", "of an irregular shape"},
                                 {"pixel", "one number for each pixel"},
                                 {"same", "as large as the output"},
                                 {"scalar", "a single number"}};

const Phrases comparison_words = {{"==", "is"},          {"!=", "is not"},  {"<=", "is at most"},
                                  {">=", "is at least"}, {"<", "is below"}, {">", "is above"}};

const Phrases operation_words = {
    {"+", "plus"}, {"-", "minus"}, {"*", "times"}, {"/", "divided by"}, {"%", "modulo"}};

// As in "1, 2 or 4".
std::string series(Words words, std::string_view last_link) {
  const std::string last = words.back();
  words.pop_back();
  return words.empty() ? last : text("{} {} {}", join(words), last_link, last);
}

void add_once(Words& words, std::string more) {
  if (std::ranges::count(words, more) == 0) words.push_back(std::move(more));
}

std::string item_words(const Fact::value_type& item) {
  const std::string* word = std::get_if<std::string>(&item);
  if (word == nullptr) return text("{:.8g}", std::get<double>(item));
  return broadcast_words.contains(*word) ? std::string(broadcast_words.at(*word)) : *word;
}

// Empty unless the expression is a fact.
std::string fact_name(const Expression& expression) {
  return expression.kind == "fact" ? std::get<std::string>(expression.item) : "";
}

std::string fact_noun(const std::string& name) {
  return fact_nouns.contains(name) ? std::string(fact_nouns.at(name)) : "the attribute " + name;
}

bool is_number(const Expression& expression, double number) {
  return expression == Expression{"value", {}, number};
}

bool lists_values(const Expression& list) {
  return std::ranges::all_of(list.operands, [](const auto& item) { return item.kind == "value"; });
}

std::string noun_of(const Expression& expression);
std::string clause_of(const Expression& condition);

Words nouns_of(const Expression& list) {
  Words nouns;
  for (const Expression& item : list.operands) nouns.push_back(noun_of(item));
  return nouns;
}

std::string indexed_noun(const std::string& name, const Expression& indices) {
  const Words places = nouns_of(indices);
  const std::string key = text("{}[{}]", name, join(places, ","));
  if (fact_nouns.contains(key)) return fact_noun(key);
  if (!lists_values(indices)) return text("{} at {}", fact_noun(name), series(places, "and"));
  return text("{} at {} {}", fact_noun(name), places.size() == 1 ? "index" : "indices",
              series(places, "and"));
}

std::string noun_of(const Expression& expression) {
  const auto& [kind, operands, item] = expression;
  if (kind == "value") return item_words(item);
  if (kind == "fact") return fact_noun(fact_name(expression));
  if (kind == "index") return indexed_noun(fact_name(operands[0]), operands[1]);
  if (kind == "ceil") return noun_of(operands[0]) + " (rounded up)";
  if (kind == "list" && lists_values(expression)) return text("({})", join(nouns_of(expression)));
  if (kind == "list") return series(nouns_of(expression), "and");
  if (!operation_words.contains(kind)) return text("(1 if {}, else 0)", clause_of(expression));
  const auto operand_noun = [](const Expression& operand) {
    return operation_words.contains(operand.kind) ? text("({})", noun_of(operand))
                                                  : noun_of(operand);
  };
  return text("{} {} {}", operand_noun(operands[0]), operation_words.at(kind),
              operand_noun(operands[1]));
}

std::string subject_of(const Expression& expression) {
  const bool several = expression.kind == "list" && expression.operands.size() > 1;
  return (several ? "each of " : "") + noun_of(expression);
}

// Empty unless the equation has a plainer reading than "A is B".
std::string idiom_of(const Expression& left, const Expression& right) {
  if (const auto flag = fact_clauses.find(fact_name(left)); flag != fact_clauses.end()) {
    if (is_number(right, 1)) return std::string(flag->second.first);
    if (is_number(right, 0)) return std::string(flag->second.second);
  }
  if (left.kind == "%" && is_number(right, 0)) {
    return text("{} is a multiple of {}", subject_of(left.operands[0]), noun_of(left.operands[1]));
  }
  if (right.kind == "index" && right.operands[0] == left) {
    return noun_of(left) +
           (fact_name(left) == "axis" ? " is a single one" : " is the same each way");
  }
  if (left.kind == "list" && right.kind == "list") {
    return text("{} are {}", noun_of(left), series(nouns_of(right), "and"));
  }
  return {};
}

std::string clause_of(const Expression& condition) {
  const auto& [kind, operands, item] = condition;
  if (kind == "&&" || kind == "||") {
    return series({clause_of(operands[0]), clause_of(operands[1])}, kind == "&&" ? "and" : "or");
  }
  if (kind == "in") {
    const Words choices =
        operands[1].kind == "list" ? nouns_of(operands[1]) : Words{"in " + noun_of(operands[1])};
    return text("{} is {}", subject_of(operands[0]), series(choices, "or"));
  }
  if (kind == "==") {
    if (std::string idiom = idiom_of(operands[0], operands[1]); !idiom.empty()) return idiom;
  }
  if (comparison_words.contains(kind)) {
    return text("{} {} {}", subject_of(operands[0]), comparison_words.at(kind),
                noun_of(operands[1]));
  }
  const auto flag = fact_clauses.find(fact_name(condition));
  if (flag != fact_clauses.end()) return std::string(flag->second.first);
  return subject_of(condition) + " is not 0";
}

// Gathers the first failing part of each alternative in a condition that fails.
void add_failing_parts(const Expression& condition, const Facts& facts,
                       std::vector<Expression>& parts) {
  if (condition.kind != "&&" && condition.kind != "||") return parts.push_back(condition);
  for (const Expression& operand : condition.operands) {
    if (holds(operand, facts)) continue;
    add_failing_parts(operand, facts, parts);
    if (condition.kind == "&&") return;
  }
}

// Says what each fact in the expression is. That a flag is unset goes without saying.
void add_findings(const Expression& expression, const Facts& facts, Words& findings) {
  for (const Expression& operand : expression.operands) add_findings(operand, facts, findings);
  const std::string name = fact_name(expression);
  if (name.empty() || fact_clauses.contains(name)) return;
  Words items;
  for (const auto& item : facts.at(name)) items.push_back(item_words(item));
  std::string value = items.size() == 1 ? items[0] : text("({})", join(items));
  if (name == "kernel" || name == "shape" || name == "out") value = join(items, "x");
  add_once(findings, text("{} is {}", fact_noun(name), items.empty() ? "absent" : value));
}

}  // namespace

std::string unmet_in_words(const std::vector<std::string>& conditions, const Facts& facts) {
  std::vector<Expression> parts;
  for (const std::string& condition : conditions) {
    add_failing_parts(parse_condition(condition, facts), facts, parts);
  }
  Words clauses;
  Words findings;
  for (const Expression& part : parts) {
    add_once(clauses, clause_of(part));
    add_findings(part, facts, findings);
  }
  const std::string wanted = "only if " + join(clauses, ", or if ");
  return findings.empty() ? wanted : text("{}; here {}", wanted, series(findings, "and"));
}

}  // namespace amble::compiler
