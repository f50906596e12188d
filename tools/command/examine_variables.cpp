// OFA's variables, which job scripts go on setting.

#include <unistd.h>

#include <set>
#include <sstream>

#include "tools/command/findings.hpp"

namespace dapple {

void examine_variables(const Json& adapters, Findings& findings) {
    std::set<std::string> honoured{"DAPL_DBG_TYPE"};
    for (const Json& adapter : adapters) {
        // Another vendor's provider reads what it likes.
        if (adapter.value("provider", "dapple") != "dapple") return;
        std::istringstream names(adapter.value("ofa_variables", ""));
        for (std::string name; names >> name;) honoured.insert(name);
    }
    std::set<std::string> idle;
    for (char** entry = environ; *entry != nullptr; ++entry) {
        const std::string_view text = *entry;
        const std::string name(text.substr(0, text.find('=')));
        if (name.starts_with("DAPL_") && !honoured.contains(name)) idle.insert(name);
    }
    for (const std::string& name : idle) {
        findings.push_back(
            {Level::note, "variable",
             fmt::format("{} is set, and has no effect on this host's adapters", name),
             "It does no harm. dat.conf(5) lists those of OFA's variables that "
             "Dapple follows, and on which devices."});
    }
}

} // namespace dapple
