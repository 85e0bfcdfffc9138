#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "plan/plan.h"

// The first device call in a file of frames, as evidence about a vendor's build.
namespace amble::load {

/// The buffer of each of the plan's decoder tensors, by its name. Empty if the file is too short.
std::map<std::string, std::string> read_first_call(const plan::Plan& plan,
                                                   const std::filesystem::path& path);

/// Throws if the call shows that a tensor's tiles lie in another order than its layout says. Sizes
/// cannot show that, but values can: a network knows nothing of tiles, so under the right order its
/// outputs change no more from one tile to the next than they do inside a tile.
void require_seamless_tiles(const plan::Plan& plan, const std::filesystem::path& path);

}  // namespace amble::load
