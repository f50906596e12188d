#include "dat/registry/configuration.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <cstdlib>
#include <cstring>
#include <numeric>
#include <set>
#include <tuple>

#include "dat/registry/library.hpp"
#include "dat/registry/stock.hpp"
#include "dat/registry/support.hpp"

namespace dapple::registry {
namespace {

constexpr std::size_t max_file_mib = 16;
constexpr std::size_t max_logged_problems = 5;

/// Reads a whole file. Gives 0 or an errno value, EFBIG past the limit.
int read_file(const std::string& path, std::string& text) {
    // Opening without blocking keeps a FIFO that has no writer from hanging the program.
    const int fd = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd < 0) return errno;
    const auto close_file = [](const int* file) { close(*file); };
    const std::unique_ptr<const int, decltype(close_file)> owner(&fd);
    fcntl(fd, F_SETFL, 0);

    char block[4096];
    while (text.size() <= max_file_mib << 20) {
        const ssize_t size = TEMP_FAILURE_RETRY(read(fd, block, sizeof block));
        if (size <= 0) return size == 0 ? 0 : errno;
        text.append(block, size);
    }
    return EFBIG;
}

bool under_dapple_run() {
    const char* value = secure_getenv("DAPPLE_RUN");
    return value && std::string_view(value) == "1";
}

/// The dat.conf that comes with Dapple, or where it should be.
std::string own_file() {
    // The first is where a build tree has it, and the second where an installation does.
    const std::string folder = registry_folder() + '/';
    std::string installed = (*DAPPLE_CONF_PATH == '/' ? "" : folder) + DAPPLE_CONF_PATH;
    char real[PATH_MAX];
    for (const std::string& path : {folder + "../etc/dat.conf", installed})
        if (realpath(path.c_str(), real)) return real;
    return installed;
}

std::string find_file() {
    if (const char* chosen = secure_getenv("DAT_OVERRIDE"); chosen && *chosen) return chosen;

    const auto exists = [](const std::string& path) { return access(path.c_str(), F_OK) == 0; };
    std::string own = own_file();
    if (exists(own) && !under_dapple_run()) return own;
    for (const char* path : {"/etc/dat.conf", "/etc/rdma/dat.conf"})
        if (exists(path)) return path;
    return exists(own) || !under_dapple_run() ? own : registry_folder() + "/dapple/run.conf";
}

Conf load(const std::string& path) {
    std::string text;
    const int failure = read_file(path, text);
    if (failure == 0) return parse_conf(text);
    if (failure == EMFILE || failure == ENFILE || failure == ENOMEM) throw std::bad_alloc();
    const std::string cause = failure == EFBIG
                                  ? fmt::format("it is larger than {} MiB", max_file_mib)
                                  : fmt::format("it cannot be read: {}", std::strerror(failure));
    return {.problems = {{.cause = cause}}, .problem_count = 1};
}

bool is_one_dapple_entry(const Conf& conf) {
    return conf.entries.size() == 1 && kind_of(conf.entries[0].library) != Provider::foreign;
}

/// The default entry of `dapple run`, where the site's file is not one itself.
Entry installed_default() {
    Entry entry{.name = "dapple", .interface = {2, 0}, .library = "libdapple-verbs.so.2"};
    for (const std::string& path : {registry_folder() + "/dapple/run.conf", own_file()})
        if (Conf conf = load(path); is_one_dapple_entry(conf)) entry = std::move(conf.entries[0]);
    entry.line = 0;
    return entry;
}

/// Gives another vendor's entry the provider and the settings of `model`. Its own settings still
/// win, it reports the extension that its hardware would, and with `scm` it connects as
/// libdaploscm.
void take_over(Entry& entry, const Entry& model, bool scm) {
    const bool iwarp = entry.name.find("iwarp") != std::string::npos;
    entry.platform_data =
        fmt::format("{}{} {} {} {} {}", scm ? "cm=socket " : "", settings_in(model.instance_data),
                    model.platform_data, iwarp ? "extension=iw" : "extension=ib",
                    settings_in(entry.instance_data), entry.platform_data);
    entry.library = model.library;
    entry.stands_in = true;
}

/// The edit distance between the beginnings of two names, ignoring case.
std::size_t distance(std::string_view a, std::string_view b) {
    constexpr std::size_t compared = 64;
    a = a.substr(0, compared);
    b = b.substr(0, compared);
    std::array<std::size_t, compared + 1> row{};
    std::iota(row.begin(), row.end(), 0);
    for (const char c : a) {
        std::size_t diagonal = row[0]++;
        for (std::size_t j = 1; j <= b.size(); ++j) {
            const std::size_t replaced = diagonal + ((c | 0x20) == (b[j - 1] | 0x20) ? 0 : 1);
            diagonal = row[j];
            row[j] = std::min({replaced, row[j] + 1, row[j - 1] + 1});
        }
    }
    return row[b.size()];
}

std::string describe(const Interface& interface) {
    return fmt::format("u{}.{} {}threadsafe", interface.major, interface.minor,
                       interface.thread_safe ? "" : "non");
}

} // namespace

DAT_RETURN_SUBTYPE Request::mismatch(const Interface& offered) const {
    if (!translated || offered.major != 2) {
        if (offered.major != interface.major) return DAT_MAJOR_NOT_FOUND;
        if (offered.minor < interface.minor) return DAT_MINOR_NOT_FOUND;
    }
    return interface.thread_safe && !offered.thread_safe ? DAT_THREAD_SAFETY_NOT_FOUND
                                                         : DAT_NO_SUBTYPE;
}

DAT_PROVIDER_INFO provider_info(std::string_view name, const Interface& interface) {
    DAT_PROVIDER_INFO info{.dapl_version_major = interface.major,
                           .dapl_version_minor = interface.minor,
                           .is_thread_safe = interface.thread_safe ? DAT_TRUE : DAT_FALSE};
    name.copy(info.ia_name, sizeof info.ia_name - 1);
    return info;
}

Configuration::Configuration() : path_(find_file()), conf_(load(path_)) {
    if (under_dapple_run()) stand_in();
    std::set<std::tuple<std::string_view, unsigned, bool>> seen;
    for (const Entry& entry : conf_.entries) {
        by_name_[entry.name].push_back(&entry);
        const auto [major, minor, thread_safe] = entry.interface;
        if (major == 2 && seen.emplace(entry.name, minor, thread_safe).second)
            listed_.push_back(&entry);
    }
}

void Configuration::stand_in() {
    std::vector<Entry>& entries = conf_.entries;
    if (entries.empty() && conf_.problems.empty()) {
        conf_.problems.push_back({.cause = "it has no entries"});
        conf_.problem_count = 1;
    }
    if (!is_one_dapple_entry(conf_)) entries.push_back(installed_default());
    default_entry_ = &entries.back();
    for (Entry& entry : entries)
        if (kind_of(entry.library) == Provider::foreign)
            take_over(entry, *default_entry_, is_scm_library(entry.library));
}

std::string Configuration::origin(const Entry& entry) const {
    return entry.line == 0 ? "of `dapple run`"
                           : fmt::format("on line {} of {:?}", entry.line, path_);
}

Position Configuration::position(const std::string& name) const {
    const std::vector<Entry>& entries = conf_.entries;
    return {name == entries.front().name, name == entries.back().name || !by_name_.contains(name)};
}

/// The entry for an alias or, when standing in, for a stock name.
std::optional<Entry> Configuration::unlisted(const Request& request) const {
    if (conf_.entries.empty()) return {};
    Entry entry = standing_in() ? default_entry() : conf_.entries.front();
    entry.name = request.name;
    entry.stands_in = standing_in();
    if (standing_in() && is_stock(entry.name)) {
        // A place that was chosen for Dapple outranks what OFA's file would have said.
        const std::string chosen = place_in(entry.instance_data);
        entry.instance_data = chosen.empty() ? stock_place(entry.name) : chosen;
        entry.platform_data.clear();
        take_over(entry, default_entry(), is_stock_scm(entry.name));
        return entry;
    }
    const char* aliases = secure_getenv("DAPPLE_ALIASES");
    const auto settings = alias_settings(aliases ? aliases : "", request.name);
    if (!settings) return {};
    entry.platform_data += ' ' + *settings;
    return entry;
}

std::vector<Entry> Configuration::candidates(const Request& request) const {
    std::vector<Entry> found;
    if (const auto named = by_name_.find(request.name); named != by_name_.end()) {
        for (const Entry* entry : named->second) found.push_back(*entry);
        // What another vendor's library could not do is no reason to refuse.
        const auto serves = [&](const Entry& entry) { return !request.mismatch(entry.interface); };
        if (found.front().stands_in && std::ranges::none_of(found, serves))
            found.front().interface = {2, 0, request.interface.thread_safe};
    } else if (std::optional<Entry> entry = unlisted(request)) {
        entry->interface.thread_safe = request.interface.thread_safe;
        found.push_back(*std::move(entry));
    }
    std::erase_if(found, [&](const Entry& entry) { return request.mismatch(entry.interface); });
    std::ranges::stable_sort(found, {}, [&](const Entry& entry) {
        return std::tuple(entry.interface.thread_safe != request.interface.thread_safe,
                          entry.interface.major != request.interface.major);
    });
    return found;
}

DAT_RETURN_SUBTYPE Configuration::explain(const Request& request) const {
    const auto named = by_name_.find(request.name);
    if (named == by_name_.end()) {
        warn_once(fmt::format("no adapter {0:?} in {1:?}: {2}; `dapple run --ia {0:?}` serves it",
                              request.name, path_, hint_for(request.name)));
        return DAT_NAME_NOT_REGISTERED;
    }
    // The subtypes rise in the order in which a request is checked.
    const Entry* closest = std::ranges::max(
        named->second, {}, [&](const Entry* entry) { return request.mismatch(entry->interface); });
    warn_once(fmt::format("adapter {:?} {} is {}, but the program asks for {}", request.name,
                          origin(*closest), describe(closest->interface),
                          describe(request.interface)));
    return request.mismatch(closest->interface);
}

std::string Configuration::hint_for(const std::string& name) const {
    for (const auto* list : {&conf_.problems, &conf_.inactive}) {
        for (const Problem& problem : *list) {
            if (problem.line == 0) return problem.cause;
            if (problem.name == name)
                return fmt::format("line {} has that name, but {}", problem.line, problem.cause);
        }
    }
    const Entry* nearest = nullptr;
    std::size_t least = SIZE_MAX;
    for (const Entry& entry : conf_.entries) {
        if (const std::size_t edits = distance(entry.name, name); edits < least)
            std::tie(nearest, least) = std::pair(&entry, edits);
    }
    return nearest ? fmt::format("the nearest name is {:?}", nearest->name) : "it has no entries";
}

void Configuration::report_problems() {
    if (reported_.test_and_set()) return;
    const std::size_t shown = std::min(conf_.problems.size(), max_logged_problems);
    for (std::size_t i = 0; i < shown; ++i) {
        // A missing file is normal where a program only looks for adapters. An open will say more,
        // unless `dapple run` makes it succeed.
        const Problem& problem = conf_.problems[i];
        if (problem.line == 0)
            log(standing_in() ? Level::warn : Level::info, "{:?} is not used: {}", path_,
                problem.cause);
        else
            log(Level::warn, "line {} of {:?} is not used: {}", problem.line, path_, problem.cause);
    }
    if (conf_.problem_count > shown)
        log(Level::warn, "{} more lines of {:?} are not used; see `dapple doctor`",
            conf_.problem_count - shown, path_);
}

} // namespace dapple::registry
