"""Sums up CTest's JUnit file, and says why each skipped test was skipped.

usage: python3 tally.py RESULTS.xml
"""

import re
import sys
from collections import Counter
from xml.etree import ElementTree

words = Counter()
for test in ElementTree.parse(sys.argv[1]).iter("testcase"):
    # CTest also files a test whose program is missing as skipped, with another message.
    if any(skip.get("message", "").startswith("SKIP_") for skip in test.iter("skipped")):
        words["skipped"] += 1
        reasons = re.findall("SKIP: (.*)", test.findtext("system-out", ""))
        print(f"skipped {test.get('name')}: {'; '.join(reasons) or 'see its output'}")
    else:
        words["passed" if test.get("status") == "run" else "failed"] += 1
print(f"{words['passed']} passed, {words['failed']} failed, {words['skipped']} skipped")
