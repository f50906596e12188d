"""What Dapple's binaries may ask of the system that they run on, and what they may offer it.

usage: python3 -m portable.elf BUILD    checks the rules that hold for every build
"""

import re
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

CXX_LIBRARY = re.compile(r"libstdc\+\+|libc\+\+|libfmt|libboost|libgtest|libssl|libcrypto")
CXX_SYMBOL = re.compile(r"_Z|__gxx_|__cxa_(?!atexit|finalize|thread_atexit_impl)")
OPENSSL_SYMBOL = re.compile(r"SSL_|EVP_|BIO_|CRYPTO_|OPENSSL_")
STATIC_TLS_BYTES = 256  # glibc keeps some 1,600 for all the libraries that a program opens
LONGEST_FUNCTION = 64 * 1024  # more means that flattening has run away, as will the compiler's time

# RHEL 7's.
NEWEST_VERSION = {"GLIBC": (2, 17), "GCC": (4, 8, 0)}
RDMA_CORE = 22
SYSTEM_LIBRARY = re.compile(r"(lib(c|m|dl|rt|pthread|gcc_s|dat2)|ld-linux-[\w-]+)\.so\.\d")
RDMA_LIBRARIES = ("libibverbs", "librdmacm")


@dataclass(frozen=True)
class Symbol:
    name: str
    version: str
    weak: bool
    imported: bool


@dataclass(frozen=True)
class Binary:
    path: Path

    @cached_property
    def text(self) -> str:
        return subprocess.check_output(["readelf", "-Wld", "--dyn-syms", self.path], text=True,
                                       env={"LC_ALL": "C"})

    def tagged(self, tag: str) -> list[str]:
        return re.findall(rf"\((?:{tag})\).*\[(.*)\]", self.text)

    @property
    def symbols(self) -> list[Symbol]:
        rows = re.findall(r"(GLOBAL|WEAK|UNIQUE) +\w+ +(\w+) ([^@\s]+)@*(\S*)", self.text)
        assert rows, f"readelf shows no symbols in {self.path}"
        return [Symbol(name, version, binding == "WEAK", section == "UND")
                for binding, section, name, version in rows]


def binaries(paths: list[Path]) -> list[Binary]:
    files = {path.resolve() for path in paths if path.is_file()}
    return [Binary(file) for file in sorted(files) if file.read_bytes().startswith(b"\x7fELF")]


def as_a_guest(binary: Binary) -> Iterator[str]:
    yield from (f"needs {name}" for name in binary.tagged("NEEDED") if CXX_LIBRARY.match(name))
    for symbol in binary.symbols:
        # The runtime's hooks for transactional memory stay null.
        if CXX_SYMBOL.match(symbol.name) and not (symbol.weak and symbol.name.startswith("_ZGTt")):
            yield f"{'imports' if symbol.imported else 'exports'} {symbol.name}"
        if OPENSSL_SYMBOL.match(symbol.name):
            yield f"shares {symbol.name} with the program's OpenSSL"
    for size in re.findall(r"^ +TLS +(?:\S+ +){4}(\S+)", binary.text, re.M):
        if "STATIC_TLS" in binary.text and int(size, 16) > STATIC_TLS_BYTES:
            yield f"takes {int(size, 16)} bytes of static TLS"
    if not re.search(r"GNU_STACK.* RW ", binary.text):
        yield "makes the stack executable"
    if "TEXTREL" in binary.text:
        yield "has code that is not position-independent"


def in_proportion(binary: Binary) -> Iterator[str]:
    listing = subprocess.check_output(["readelf", "-Ws", "--sym-base=10", binary.path], text=True)
    for size, name in re.findall(r"(\d+) FUNC .* (_ZN6dapple\S+)$", listing, re.M):
        if int(size) > LONGEST_FUNCTION:
            yield f"has a function of {size} bytes: {name[:120]}"


def first_releases(kit: Path) -> dict[str, int]:
    """Debian records which release of rdma-core brought each NAME@VERSION."""
    listing = "".join((kit / library / "symbols").read_text() for library in RDMA_LIBRARIES)
    return {symbol: int(first) for symbol, first in re.findall(r"^ (\S+) (\d+)", listing, re.M)}


def on_old_systems(binary: Binary, kit: Path) -> Iterator[str]:
    for name in binary.tagged("NEEDED"):
        rdma = name.startswith(RDMA_LIBRARIES) and binary.path.name.startswith("libdapple-verbs.")
        if not (rdma or SYSTEM_LIBRARY.fullmatch(name)):
            yield f"needs {name}"
    for folder in ":".join(binary.tagged("RPATH|RUNPATH")).split(":"):
        if folder and not folder.startswith("$ORIGIN"):
            yield f"looks in {folder}"
    releases = first_releases(kit)
    for symbol in (symbol for symbol in binary.symbols if symbol.imported):
        full_name = f"{symbol.name}@{symbol.version}"
        family, _, number = symbol.version.partition("_")
        if family in NEWEST_VERSION:
            known = (re.fullmatch(r"[\d.]+", number)
                     and tuple(map(int, number.split("."))) <= NEWEST_VERSION[family])
        elif full_name in releases:
            known = releases[full_name] <= RDMA_CORE
        else:
            ours = symbol.name.startswith(("dat_", "dats_", "pdat_", "dapple_"))
            known = ours or (symbol.weak and not symbol.version)
        if not known:
            yield f"imports {full_name}"


def account(found: list[Binary], kit: Path | None = None) -> str | None:
    """The rules that they break. With the kit of a portable build, its rules count too."""
    if not any(binary.path.name == "libdat2.so.2" for binary in found):
        return "there is no libdat2.so.2"
    return "\n".join(
        f"{binary.path.name} {fault}" for binary in found
        for fault in (*as_a_guest(binary), *in_proportion(binary),
                      *(on_old_systems(binary, kit) if kit else ()))) or None


def product_of(build: Path) -> list[Binary]:
    """A build tree also holds the tests' programs and mock providers."""
    patterns = ("bin/dapple", "bin/dapple-conformance", "lib/libdat*", "lib/libdapple-*.so.*",
                "lib/dapple/*")
    return binaries([path for pattern in patterns for path in build.glob(pattern)
                     if "mock" not in path.name])


if __name__ == "__main__":
    sys.exit(account(product_of(Path(sys.argv[1]))))
