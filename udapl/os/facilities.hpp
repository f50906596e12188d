// What Linux 3.10 lacks, or a container may filter out. Code asks for an ability, never for a
// version, and has an older way or does without.
#pragma once

#include <string>
#include <vector>

namespace dapple::os {

enum class Facility {
    getrandom,
    sealed_files,
    system_v_memory,
    populate_advice,
    mapping_query,
    short_slices,
    retransmission_cap,
    late_port,
    cross_memory,
};

/// Asks the kernel the first time only.
bool has(Facility facility) noexcept;

struct Lack {
    const char* name;        ///< in capitals
    std::string explanation; ///< what was refused, and what follows from that
};

/// What is off in this process.
std::vector<Lack> lacks();

} // namespace dapple::os
