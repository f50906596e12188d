// Telling a program that has no adapter why, once, without a word for one that only probes.
//
// MPI libraries try entry after entry, on every rank. While a program may be doing that, the reason
// is kept back. It is told when the entries run out, when one is tried again, or at exit.
#pragma once

#include <string>

namespace dapple::registry {

/// Where an entry stands among those that a program could try in order.
struct Position {
    bool first = false;
    bool last = false;
};

void note_listing() noexcept;
void note_success() noexcept;
void note_failure(Position position, const std::string& reason);
/// An open has failed for lack of memory or descriptors, so nothing can be kept or formatted.
void note_shortage() noexcept;

/// Logs a warning, unless it has been given before or very many others have.
void warn_once(const std::string& text);

} // namespace dapple::registry
