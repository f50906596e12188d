// libFuzzer's entry points. It writes the target's seeds into the corpus before it starts.
//
// usage: fuzzers TARGET CORPUS [LIBFUZZER OPTION...]
#include "test/fuzz/target.hpp"

#include <fstream>

using namespace dapple::test;
using namespace dapple::test::fuzz;

namespace {

const FuzzTarget* target;

} // namespace

extern "C" int LLVMFuzzerInitialize(int* count, char*** arguments) {
    char**& words = *arguments;
    check(*count >= 3, "a target and a corpus");
    target = &prepare(words[1]);
    int number = 0;
    for (const Data& seed : target->seeds()) {
        std::ofstream file(fmt::format("{}/seed-{}", words[2], ++number));
        file.write(reinterpret_cast<const char*>(seed.data()), std::ssize(seed));
        check(file.good(), "the corpus to be a folder that can be written");
        target->run(seed); // so that the provider is loaded when libFuzzer looks for counters
    }
    words[1] = words[0];
    ++words;
    --*count;
    return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::byte* input, std::size_t size) {
    target->run({input, size});
    return 0;
}
