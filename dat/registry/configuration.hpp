// The dat.conf in use: finding and reading it, and choosing its entries for a request.
#pragma once

#include <dat2/udat.h>

#include <atomic>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "dat/registry/conf.hpp"
#include "dat/registry/failures.hpp"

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
///
/// Under `dapple run` it stands in: the file is the site's, Dapple's provider replaces every other
/// vendor's, and the default entry and OFA's stock names are there whatever the file holds.
class Configuration {
public:
    Configuration();

    const std::string& path() const { return path_; }
    const Conf& conf() const { return conf_; }

    bool standing_in() const { return default_entry_ != nullptr; }
    /// Only when standing in. It gives its library and settings to the names that it stands in for.
    const Entry& default_entry() const { return *default_entry_; }

    /// Where an entry comes from, to follow its name in a message.
    std::string origin(const Entry& entry) const;
    Position position(const std::string& name) const;

    /// What a 2.0 program is shown: the entries that it can open, less repeats.
    const std::vector<const Entry*>& listed() const { return listed_; }

    /// The entries that can serve a request, best first. For an alias it is the file's first entry,
    /// or the default entry, under the alias's name.
    std::vector<Entry> candidates(const Request& request) const;

    /// Logs why there are no candidates, and gives the subtype that says so.
    DAT_RETURN_SUBTYPE explain(const Request& request) const;

    /// Logs the unusable lines, the first time that it is called.
    void report_problems();

private:
    void stand_in();
    std::optional<Entry> unlisted(const Request& request) const;
    std::string hint_for(const std::string& name) const;

    std::string path_;
    Conf conf_;
    const Entry* default_entry_ = nullptr;
    std::unordered_map<std::string_view, std::vector<const Entry*>> by_name_;
    std::vector<const Entry*> listed_;
    std::atomic_flag reported_;
};

} // namespace dapple::registry
