#include "cli/io/scorer.h"

#include <cstdlib>

#include "base/error.h"
#include "formats/results_json.h"

namespace amble::cli {

using json::Json;

Scorer::Scorer() {
  const char* named = std::getenv("AMBLE_PYTHON");
  const std::string interpreter = named != nullptr ? named : "";
  python_ = devices::start_python(interpreter, "amble._eval.serve", "");
  if (!python_) {
    fail(ErrorCode::unsupported,
         "scores are computed in Python, but '{}' cannot import amble; install Amble's Python "
         "package with its extra `eval`, or name another interpreter in AMBLE_PYTHON",
         interpreter);
  }
  python_->control().receive_answer();
}

Json Scorer::score(const std::vector<ScoredModel>& models,
                   const std::vector<std::filesystem::path>& photos, const ScoreOptions& options) {
  const devices::Channel& channel = python_->control();
  Json traits = Json::array();
  for (const ScoredModel& model : models) {
    traits.push(Json::array({model.name, to_json(model.task), model.class_count, model.classes}));
  }
  channel.send_text(Json::object({{"models", traits}, {"worst", options.worst}}).dump());
  channel.send_text(options.truth.string());
  channel.send_text(options.draw.string());
  for (const std::filesystem::path& photo : photos) channel.send_text(photo.string());
  channel.send_text("");

  const auto deliver = [&](const Results& results) {
    channel.send_text(text("{} {}", results.size.width, results.size.height));
    channel.send_text(formats::results_json(results, {}, "", 0));
  };
  for (;;) {
    channel.receive_answer();
    const std::string kind = channel.receive_text();
    const std::string content = channel.receive_text();
    if (kind == "report") return Json::parse(content, "the report");
    if (kind == "run") {
      const Json request = Json::parse(content, "the photos to run");
      models.at(request["model"].integer()).run(request["photos"].integers(), deliver);
    } else {
      send_message(kind == "note" ? Severity::note : Severity::warning, content);
    }
  }
}

}  // namespace amble::cli
