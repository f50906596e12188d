// What this process was started with, and has loaded.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace dapple::os {

/// Empty if it is not set, or if the program runs with privileges that its user lacks.
std::string_view environment(const std::string& variable);

/// Handles for `dlsym`, of the first few loaded libraries whose path contains `text`. They then
/// stay loaded.
std::vector<void*> loaded_libraries(const char* text);

/// Where the library that holds this code lies, ending in a slash.
std::string own_folder();

/// Like `dlsym`, but only that version of the symbol will do.
void* versioned_symbol(void* library, const char* name, const char* version);

} // namespace dapple::os
