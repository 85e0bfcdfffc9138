#pragma once

#include "formats/vendors.h"

namespace amble::formats {

Vendor sima_vendor();

}  // namespace amble::formats
