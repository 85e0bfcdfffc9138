#pragma once

#include "formats/vendors.h"

namespace amble::formats {

Vendor axelera_vendor();

}  // namespace amble::formats
