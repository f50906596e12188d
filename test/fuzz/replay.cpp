// Runs a fuzz target without libFuzzer: on one saved input, or else on its seeds and a fixed series
// of mutations of them.
//
// usage: fuzz_replay TARGET [FILE]
#include "test/fuzz/target.hpp"

#include <fmt/format.h>
#include <fstream>
#include <random>

using namespace dapple::test;
using namespace dapple::test::fuzz;

namespace {

constexpr int mutations = 600;

Data contents(const char* path) {
    std::ifstream file(path);
    check(file.good(), "a file that can be read");
    return text(std::string(std::istreambuf_iterator(file), {}));
}

std::vector<Data> with_mutations(std::vector<Data> inputs) {
    std::mt19937 random(1);
    for (int round = 0; round < mutations; ++round) {
        Data input = inputs[random() % inputs.size()];
        const std::size_t place = random() % input.size();
        switch (random() % 4) {
        case 0: input[place] = std::byte(random()); break;
        case 1: input[place] ^= std::byte{1} << random() % 8; break;
        case 2: input.resize(place + 1); break;
        default:
            const dapple::Bytes other = inputs[random() % inputs.size()];
            input += other.subspan(random() % other.size());
        }
        inputs.push_back(std::move(input));
    }
    return inputs;
}

} // namespace

int main(int count, char** words) { // NOLINT(bugprone-exception-escape): one would fail the run
    Data current;
    try {
        check(count == 2 || count == 3, "a target, and at most one file");
        const FuzzTarget& target = prepare(words[1]);
        const auto inputs =
            count == 3 ? std::vector<Data>{contents(words[2])} : with_mutations(target.seeds());
        for (const Data& input : inputs) target.run(current = input);
        fmt::print("{}: {} inputs\n", target.name, inputs.size());
    } catch (const std::exception& error) {
        fmt::print(stderr, "{}\ninput: {:02x}\n", error.what(), fmt::join(current, ""));
        return 1;
    }
}
