"""Checks that every call has a whole manual page.

Usage: manual_test.py PAGES HEADERS LIBDAT2
"""

import re
import subprocess
import sys
import unittest
from pathlib import Path

PAGES, HEADERS, LIBRARY = map(Path, sys.argv[1:4])


def calls() -> set[str]:
    exported = subprocess.check_output(["nm", "--dynamic", "--defined-only", LIBRARY], text=True)
    headers = "".join(header.read_text() for header in HEADERS.glob("*.h"))
    return {*re.findall(r" T (dat_\w+)", exported), *re.findall(r"DAT_RETURN\s+(dat_\w+)\(", headers)}


def sections(call: str) -> dict[str, str]:
    parts = re.split(r"(?m)^\.SH (.*)$", (PAGES / f"man3/{call}.3").read_text())
    return dict(zip(parts[1::2], parts[2::2]))


class Manual(unittest.TestCase):
    def test_every_call_is_described(self) -> None:
        overview = (PAGES / "man7/dat.7").read_text()
        self.assertGreater(len(calls()), 100)
        for call in calls():
            with self.subTest(call):
                page = sections(call)
                self.assertRegex(page["NAME"], rf"{call}.* \\- \w+")
                self.assertIn("THREADS", page)
                self.assertIn(f".BR {call} (3)", overview)
                if "do not offer this call" in page["DESCRIPTION"]:
                    continue
                declared = set(re.findall(r"\\fI(\w+)", page["SYNOPSIS"]))
                self.assertEqual(set(re.findall(r"(?m)^\.T[PQ]\n\\fI(\w+)", page["ARGUMENTS"])), declared)
                if call.startswith(("dat_ep_", "dat_ib_post_")):
                    self.assertIn("STATES", page)

    def test_pages_name_only_what_exists(self) -> None:
        headers = "".join(header.read_text() for header in HEADERS.glob("*.h"))
        known = set(re.findall(r"\w+", re.sub(r"(?s)/\*.*?\*/", "", headers)))
        for page in PAGES.glob("man?/*"):
            text = re.sub(r"\\f.", " ", page.read_text())
            named = set(re.findall(r"\b(?:DAT|DCNT|dat)_\w*[^\W_]\b(?!\.h)", text))
            self.assertEqual(named - known, set(), page.name)

    def test_groff_has_no_complaint(self) -> None:
        done = subprocess.run(["groff", "-man", "-Tutf8", "-ww", "-z", *PAGES.glob("man?/*")],
                              cwd=PAGES, capture_output=True, text=True, timeout=120, check=True)
        self.assertEqual(done.stderr, "")


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
