#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "compile/prepare/prepared_model.h"
#include "compile/target/target.h"
#include "plan/plan.h"

namespace amble::compiler {

/// A model that has been split for a vendor's compiler.
struct VendorParts {
  plan::Plan plan;  ///< Its one device stage has no program, and dense float tensors.
  /// What docs/reference/parts.md lists, by name, apart from the package.
  std::map<std::filesystem::path, std::string> files;
};

/// Makes one device region, whatever the target allows. Quantizing may rewrite `source`.
VendorParts cut_for_vendor(SourceModel& source, Target target, const CompileOptions& options);

}  // namespace amble::compiler
