"""Compares Dapple's headers and libraries with Debian's libdapl-dev.

The names to compare are read from Debian's headers on each run, so none can be left out.
Usage: abi_test.py CC CXX INCLUDE_FOLDER LIBRARY_FOLDER DEBIAN_INCLUDE_FOLDER DEBIAN_LIBDAT2
"""

import copy
import re
import shutil
import sys
import tempfile
import unittest
from pathlib import Path

import dat_1_2
from headers import Headers, exports, run

CC, CXX, INCLUDE, LIBRARIES, DEBIAN_INCLUDE, DEBIAN_LIBRARY = map(Path, sys.argv[1:7])
CORE = ["dat2/udat.h", "dat2/dat_registry.h"]
ALL = CORE + ["dat2/dat_ib_extensions.h"]
STRICT = ["-Wall", "-Wextra", "-Wshadow", "-pedantic-errors", "-Werror", "-fsyntax-only", f"-I{INCLUDE}"]


class Case(unittest.TestCase):
    def assert_same(self, ours, expected):
        wrong = {key: (ours.get(key), expected.get(key)) for key in {*ours, *expected}
                 if ours.get(key) != expected.get(key)}
        self.assertFalse(wrong, "name: (ours, expected)")


class Dat2(Case):
    @classmethod
    def setUpClass(cls):
        cls.debian = Headers(CC, DEBIAN_INCLUDE, ALL)
        cls.ours = Headers(CC, INCLUDE, ALL)
        cls.questions = cls.debian.questions()
        cls.expected = cls.debian.measure(cls.questions)
        print(f"{len(cls.expected)} sizes, offsets and constants to compare")

    def test_has_every_file(self):
        for header in (DEBIAN_INCLUDE / "dat2").glob("*.h"):
            self.assertTrue((INCLUDE / "dat2" / header.name).exists(), header.name)

    def test_has_every_name(self):
        missing = self.debian.declared.names() - self.ours.declared.names()
        self.assertEqual(missing - {"UINT64_C"}, set())  # which comes from <stdint.h>

    def test_layouts_and_constants_in_c(self):
        self.assertGreater(len(self.expected), 1400)
        self.assert_same(self.ours.measure(self.questions), self.expected)

    def test_layouts_and_constants_in_cxx(self):
        self.assert_same(self.ours.measure(self.questions, CXX, "c++"), self.expected)

    def test_layouts_and_constants_in_the_oldest_dialects(self):
        for compiler, language, standard in (CC, "c", "c89"), (CXX, "c++", "c++98"):
            oldest = copy.copy(self.ours)
            oldest.command = [*self.ours.command, f"-std={standard}"]
            self.assert_same(oldest.measure(self.questions, compiler, language), self.expected)

    def test_types_of_calls_typedefs_and_fields(self):
        """C lets a declaration be repeated only with the same type."""
        repeated = "".join(f"{statement};\n" for statement in self.debian.declared.repeatable)
        same = {f"{kind}.{path}": ("%d", f"__builtin_types_compatible_p("
                                         f"__typeof__((({kind}*)0)->{path}), {declared})")
                for (kind, path), declared in self.debian.declared.fields.items()}
        self.assert_same(self.ours.measure(same, preamble=repeated), dict.fromkeys(same, "1"))

    def test_typed_calls_take_what_the_macros_did(self):
        typed = self.ours.declared.inline_functions
        macros = {name: n for name, n in self.debian.declared.macros.items() if name in typed}
        self.assertGreater(len(macros), 30)
        self.assert_same({name: typed[name] for name in macros}, macros)

    def test_exports(self):
        debian = exports(DEBIAN_LIBRARY)
        ours = exports(LIBRARIES / "libdat2.so.2")
        self.assertEqual(len(debian), 74)
        expected = dict.fromkeys(self.debian.declared.functions, "DAT_2.0") | debian
        self.assertEqual(len(expected), 84)
        self.assert_same({name: version for name, version in ours.items()
                          if not name.startswith(("pdat_", "dapple_"))
                          and version != "DAPPLE_0.2"}, expected)
        self.assertEqual({f"p{name}" for name in self.debian.declared.functions} - {*ours}, set())

    def test_a_changed_header_is_noticed(self):
        with tempfile.TemporaryDirectory() as folder:
            shutil.copytree(INCLUDE, folder, dirs_exist_ok=True)
            header = Path(folder) / "dat2/dat_layouts.h"
            header.write_text(header.read_text().replace("DAT_COUNT max_pzs;", "short max_pzs;"))
            changed = Headers(CC, folder, ALL).measure(self.questions)
        self.assertEqual([name for name in changed if changed[name] != self.expected[name]],
                         ["struct dat_ia_attr.max_pzs"])

    def test_one_flag_selects_2_0_under_dat(self):
        files = [name.replace("dat2/", "dat/") for name in ALL] + ["dat/dat_iw_extensions.h"]
        self.assert_same(Headers(CC, INCLUDE, files, "-DDAT_USE_2_0").measure(self.questions),
                         self.expected)


class Dat1(Case):
    @classmethod
    def setUpClass(cls):
        cls.debian = Headers(CC, DEBIAN_INCLUDE, CORE)
        cls.ours = Headers(CC, INCLUDE, [name.replace("dat2/", "dat/") for name in CORE])
        cls.absent = {name for name in cls.debian.declared.names()
                      if re.search(dat_1_2.ABSENT, name, re.VERBOSE | re.IGNORECASE)}

    def test_lacks_exactly_what_is_new_in_2_0(self):
        missing = self.debian.declared.names() - self.ours.declared.names()
        self.assertEqual(missing - {"UINT64_C"}, self.absent)

    def expected(self):
        """Debian's 2.0 figures, changed as the table says."""
        values = self.debian.measure(self.debian.questions())
        names = self.debian.declared.enumerators
        for first, last, shift in dat_1_2.SUBTYPE_SHIFTS:
            for name in names[names.index(first):names.index(last) + 1]:
                values[name] = str(int(values[name]) - shift)
        values |= {name: str(value) for name, value in dat_1_2.CONSTANTS.items()}
        for kind, (size, text) in dat_1_2.LAYOUTS.items():
            values[kind] = values[kind.split()[1].upper()] = f"{size}/8"
            offsets = dict(re.findall(r"(\w+) (\d+)", text))
            for path in {*offsets, *(p for k, p in self.debian.declared.fields if k == kind)}:
                offset, _, length = values.get(f"{kind}.{path}", "").partition("+")
                values[f"{kind}.{path}"] = (f"{offsets.get(path, offset)}+"
                                            f"{dat_1_2.FIELD_SIZES.get(path, length)}")
        return {name: value for name, value in values.items() if name not in self.absent}

    def test_layouts_and_constants(self):
        expected = self.expected()
        questions = self.ours.questions()
        for compiler, language in (CC, "c"), (CXX, "c++"):
            self.assert_same(self.ours.measure({name: questions[name] for name in expected},
                                               compiler, language), expected)

    def test_prototypes_and_exports(self):
        calls = {name: count for name, count in self.debian.declared.functions.items()
                 if name not in self.absent} | dat_1_2.PARAMETER_COUNTS
        self.assert_same(self.ours.declared.functions, calls)
        self.assertEqual(len(calls), 72)
        self.assert_same(exports(LIBRARIES / "libdat.so.1"),
                         dict.fromkeys([*calls, "dats_get_ia_handle"], "DAT_1.2"))


class Dialects(unittest.TestCase):
    headers = sorted(str(path.relative_to(INCLUDE)) for path in INCLUDE.glob("*/*.h"))

    def check(self, compiler, *flags, includes, code="typedef int not_empty;"):
        run(compiler, *flags, *STRICT, "-",
            text="".join(f"#include <{name}>\n" for name in includes) + code + "\n")

    def test_each_header_stands_alone(self):
        for name in self.headers:
            flags = ["-DDAT_USE_2_0"] if name.endswith("extensions.h") else []
            self.check(CC, "-xc", "-std=c89", *flags, includes=[name])
            self.check(CXX, "-xc++", "-std=c++98", *flags, includes=[name])

    def test_all_together(self):
        both = [name for name in self.headers if name.startswith("dat2/")]
        for compiler, language, standards in ((CC, "c", "c89 c99 c17"),
                                              (CXX, "c++", "c++98 c++11 c++20")):
            for standard in standards.split():
                for includes in both, ["dat/udat.h", "dat/dat_registry.h"]:
                    self.check(compiler, f"-x{language}", f"-std={standard}", includes=includes)

    def test_constants_can_be_used_in_the_oldest_dialects(self):
        for files in ALL + ["dat2/dat_iw_extensions.h"], ["dat/udat.h", "dat/dat_registry.h"]:
            constants = Headers(CC, INCLUDE, files).constant_macros()
            self.assertGreater(len(constants), 50)
            code = "void use(void) {%s}" % "".join(f"(void)({name});\n" for name in constants)
            self.check(CC, "-xc", "-std=c89", includes=files, code=code)
            self.check(CXX, "-xc++", "-std=c++98", includes=files, code=code)

    def test_every_set_of_flags_combines_in_cxx(self):
        for files in ALL + ["dat2/dat_iw_extensions.h"], ["dat/udat.h"]:
            types = Headers(CC, INCLUDE, files).declared.types
            sets = [kind[5:].upper() for kind in types
                    if re.fullmatch(r"enum dat_(?!ib_|close|psp_flags)\w*(flags|mask|qos)", kind)]
            self.assertGreater(len(sets), 12)
            code = "".join(f"{kind} f({kind} a, {kind} b) {{ a |= b; a &= ~b; return a | b; }}\n"
                           f'static_assert(({kind}(1) | {kind}(2)) == 3, "");\n' for kind in sets)
            self.check(CXX, "-xc++", "-std=c++11", includes=files, code=code)

    def test_flags_combine_in_calls_and_yield_to_a_programs_own_operator(self):
        query = """DAT_RETURN f(void* s, DAT_IW_SSP_PARAM* p) {
            return dat_iw_ssp_query(s, DAT_IW_SSP_FIELD_EP_HANDLE | DAT_IW_SSP_FIELD_SSP_STATE, p); }"""
        for standard in "c++98", "c++20":
            self.check(CXX, "-xc++", f"-std={standard}", includes=["dat2/dat_iw_extensions.h"],
                       code=query)
        self.check(CXX, "-xc++", "-std=c++11", includes=[], code="""extern "C" {
            #include <dat2/dat_ib_extensions.h>
            }
            DAT_MEM_PRIV_FLAGS rights = DAT_MEM_PRIV_ALL_FLAG | DAT_IB_MEM_PRIV_REMOTE_ATOMIC;
            constexpr int operator|(DAT_EVD_FLAGS, DAT_EVD_FLAGS) { return -1; }
            static_assert((DAT_EVD_CR_FLAG | DAT_EVD_DTO_FLAG) == -1, "");""")

    def test_an_extension_in_a_1_2_program_names_the_flag(self):
        with self.assertRaisesRegex(AssertionError, "-DDAT_USE_2_0"):
            self.check(CC, "-xc", includes=["dat/dat_iw_extensions.h"])

    def test_extension_calls_are_type_checked(self):
        call = "int f(void* ep, char* text) { return dat_iw_socket_connect(ep, %s, 1, 0, text); }"
        self.check(CC, "-xc", includes=["dat2/dat_iw_extensions.h"], code=call % "3")
        with self.assertRaisesRegex(AssertionError, "int-conversion"):
            self.check(CC, "-xc", includes=["dat2/dat_iw_extensions.h"], code=call % "text")


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
