#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "amble/results.h"
#include "devices/python/process.h"
#include "json/json.h"

namespace amble::cli {

/// A model whose results are to be scored.
struct ScoredModel {
  std::string name;
  Task task;
  int class_count = 0;
  std::vector<int> classes;  ///< If not empty, the only classes that its results can have.
  /// Runs the photos that have these places in the list, and hands over their results in order.
  std::function<void(const std::vector<std::int64_t>& places,
                     const std::function<void(const Results&)>& deliver)>
      run;
};

struct ScoreOptions {
  std::filesystem::path truth;
  std::filesystem::path draw;  ///< A folder for pictures of the worst photos, or empty.
  int worst = 10;
};

/// The Python process in which `amble.evaluate`'s own code reads the truth and scores the results.
/// python/amble/_eval/serve.py is the other end, and describes the messages.
class Scorer {
 public:
  /// Throws if there is no Python with the packages that it needs.
  Scorer();

  /// The report, as `amble eval --json` prints it. An object gives one report.
  json::Json score(const std::vector<ScoredModel>& models,
                   const std::vector<std::filesystem::path>& photos, const ScoreOptions& options);

 private:
  std::shared_ptr<devices::PythonProcess> python_;
};

}  // namespace amble::cli
