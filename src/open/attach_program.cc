#include <array>

#include "amble/package.h"
#include "base/file_kinds.h"
#include "formats/amble/package_format.h"
#include "open/host_side.h"
#include "plan/program_file.h"

namespace amble {

void attach_program(const std::filesystem::path& package, const std::filesystem::path& program,
                    const std::filesystem::path& output) {
  require_replaceable(output, FileKind::package, std::array{package, program});
  plan::Plan plan = open::read_finished(package);
  plan::attach_program(plan, program);
  formats::write_package(plan, output);
}

}  // namespace amble
