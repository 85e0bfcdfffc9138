#pragma once

#include <string>
#include <string_view>

// Keeps the passwords and tokens in addresses out of all that the command prints.
namespace amble::cli {

/// The part of an address before "://", in lower case. Empty for anything that is no address.
std::string scheme_of(std::string_view argument);

/// An address without its user and password, and with "***" for its query. Some cameras take
/// secrets in the path, so that ends in "***" too at the first part that is not a plain name:
///
///   rtsp://me:pw@10.0.0.2/live?key=1  ->  rtsp://10.0.0.2/live?***
///   rtsp://10.0.0.2/user=me&pass=pw   ->  rtsp://10.0.0.2/***
///
/// An address whose scheme is mistyped or missing loses its password. Other text stays as it is.
std::string without_secrets(std::string_view argument);

}  // namespace amble::cli
