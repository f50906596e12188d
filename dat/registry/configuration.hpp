// The dat.conf in use: finding and reading it, and choosing its entries for a request.
#pragma once

#include <dat2/udat.h>

#include <atomic>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "dat/registry/conf.hpp"

namespace dapple::registry {

/// What a program asks for when it opens an adapter.
struct Request {
    std::string name;
    Interface interface;
    bool translated = false; ///< it comes through libdat.so.1, which can use 2.0 entries too

    /// DAT_NO_SUBTYPE if `offered` serves this request, and otherwise what is missing.
    DAT_RETURN_SUBTYPE mismatch(const Interface& offered) const;
};

DAT_PROVIDER_INFO provider_info(std::string_view name, const Interface& interface);

/// Read once, as `the<Configuration>()`, and constant from then on.
class Configuration {
public:
    Configuration();

    const std::string& path() const { return path_; }
    const Conf& conf() const { return conf_; }

    /// What a 2.0 program is shown: the entries that it can open, less repeats.
    const std::vector<const Entry*>& listed() const { return listed_; }

    /// The entries that can serve a request, best first. For an alias it is the file's first entry
    /// under the alias's name.
    std::vector<Entry> candidates(const Request& request) const;

    /// Logs why there are no candidates, and gives the subtype that says so.
    DAT_RETURN_SUBTYPE explain(const Request& request) const;

    /// Logs the unusable lines, the first time that it is called.
    void report_problems();

private:
    std::string hint_for(const std::string& name) const;

    std::string path_;
    Conf conf_;
    std::unordered_map<std::string_view, std::vector<const Entry*>> by_name_;
    std::vector<const Entry*> listed_;
    std::atomic_flag reported_;
};

} // namespace dapple::registry
