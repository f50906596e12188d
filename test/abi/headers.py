"""Reads the declarations in a set of DAT headers, and measures them with the compiler."""

import re
import subprocess
import tempfile
from dataclasses import dataclass, field
from pathlib import Path


def run(*command, text=None):
    done = subprocess.run([str(word) for word in command], input=text, capture_output=True,
                          text=True, timeout=120)
    if done.returncode != 0:
        raise AssertionError(f"{' '.join(map(str, command))} failed:\n{done.stderr[:4000]}")
    return done.stdout


def split_statements(code):
    """Splits at semicolons outside braces, and after the body of a function."""
    depth, start = 0, 0
    for match in re.finditer(r"[{};]", code):
        depth += {"{": 1, "}": -1, ";": 0}[match[0]]
        statement = code[start:match.end()].strip()
        if depth == 0 and (match[0] == ";" or statement.startswith("static")):
            start = match.end()
            yield " ".join(statement.rstrip(";").split())


def fields_of(body, prefix=""):
    """Gives (path, declaration) for each field, those of nested unions included."""
    for statement in split_statements(body):
        if nested := re.fullmatch(r"[\w ]*union ?\{(.*)\} ?(\w*)", statement):
            yield from fields_of(nested[1], prefix + nested[2] + "." * bool(nested[2]))
        else:
            name = re.search(r"(\w+) ?(\[\w+\])*$", statement)
            yield prefix + name[1], statement[:name.start(1)] + statement[name.end(1):]


@dataclass
class Declarations:
    types: list = field(default_factory=list)  # typedef names, "struct x" and "enum x"
    fields: dict = field(default_factory=dict)  # (type, path) -> the field's type
    enumerators: list = field(default_factory=list)
    macros: dict = field(default_factory=dict)  # name -> number of parameters, or None
    functions: dict = field(default_factory=dict)  # name -> number of parameters
    inline_functions: dict = field(default_factory=dict)
    repeatable: list = field(default_factory=list)  # prototypes and typedefs without a body

    def add(self, statement):
        statement = statement.replace("__extension__ ", "")
        if inline := re.match(r"static .*?(\w+) ?\((.*?)\)", statement):
            self.inline_functions[inline[1]] = inline[2].count(",") + 1
        elif body := re.fullmatch(r"(?:typedef )?(\w+ \w+) ?\{(.*)\} ?(\w*)", statement):
            self.types += filter(None, (body[1], body[3]))
            if body[1].startswith("enum"):
                self.enumerators += re.findall(r"(?:^|,) ?(\w+)", body[2])
            else:
                self.fields |= {(body[1], path): kind for path, kind in fields_of(body[2])}
        elif statement.startswith("typedef"):
            name = re.search(r"\( ?\* ?(\w+) ?\)", statement) or re.search(r"(\w+)$", statement)
            self.types.append(name[1])
            self.repeatable.append(statement)
        else:
            prototype = re.fullmatch(r"(?:extern )?DAT_RETURN (\w+) ?\((.*)\)", statement)
            assert prototype, f"cannot read the declaration: {statement}"
            self.functions[prototype[1]] = prototype[2].count(",") + 1
            self.repeatable.append(statement)

    def names(self):
        return {*self.types, *self.enumerators, *self.macros, *self.functions,
                *self.inline_functions, *(f"{kind}.{path}" for kind, path in self.fields)}


class Headers:
    """The headers `files`, as found under `root`."""

    def __init__(self, compiler, root, files, *flags):
        self.command = [compiler, f"-I{root}", *flags]
        self.prelude = "#include <netinet/in.h>\n#include <stdio.h>\n#include <stddef.h>\n"
        self.prelude += "".join(f"#include <{name}>\n" for name in files)
        self.declared = Declarations()

        ours, code = False, []
        for line in run(*self.command, "-xc", "-E", "-dD", "-", text=self.prelude).splitlines():
            if marker := re.match(r'# \d+ "(.*)"', line):
                ours = Path(marker[1]).parent.name in ("dat", "dat2")
                assert not ours or Path(marker[1]).is_relative_to(root), f"strayed to {marker[1]}"
            elif ours and (macro := re.match(r"#define (\w+)(\(.*?\))?", line)):
                self.declared.macros[macro[1]] = macro[2] and macro[2].count(",") + 1
            elif ours and not line.startswith("#"):
                code.append(line)
        for statement in split_statements(" ".join(code)):
            self.declared.add(statement)

    def constant_macros(self):
        """The macros that expand to a number, a pointer or a string, and whether it is a string."""
        plain = [name for name, arity in self.declared.macros.items() if arity is None]
        text = run(*self.command, "-xc", "-E", "-P", "-",
                   text=self.prelude + "".join(f'@"{name}" {name}\n' for name in plain))
        enumerators, types = set(self.declared.enumerators), {*self.declared.types, "void"}
        constants = {}
        for name, value in re.findall(r'@"(\w+)"([^@]*)', text):
            words = set(re.findall(r"\b\w+", value)) - types
            if value.strip().startswith('"'):
                constants[name] = True
            elif words and "{" not in value and all(w[0].isdigit() for w in words - enumerators):
                constants[name] = False
        return constants

    def measure(self, questions, compiler=None, language="c", preamble=""):
        """Evaluates {label: (printf format, arguments)} against these headers."""
        lines = [f'printf("{label}={form}\\n", {value});'
                 for label, (form, value) in questions.items()]
        with tempfile.TemporaryDirectory() as folder:
            program = Path(folder) / "probe"
            run(compiler or self.command[0], *self.command[1:], f"-x{language}", "-", "-o", program,
                text=f"{self.prelude}{preamble}\nint main(void) {{\n" + "\n".join(lines)
                + "\nreturn 0;\n}\n")
            return dict(line.split("=", 1) for line in run(program).splitlines())

    def questions(self):
        """Every size, alignment, offset and constant that these headers declare."""
        asked = {kind: ("%zu/%zu", f"sizeof({kind}), __alignof__({kind})")
                 for kind in self.declared.types}
        for kind, path in self.declared.fields:
            asked[f"{kind}.{path}"] = ("%zu+%zu",
                                       f"offsetof({kind}, {path}), sizeof((({kind}*)0)->{path})")
        constants = dict.fromkeys(self.declared.enumerators, False) | self.constant_macros()
        for name, is_text in constants.items():
            asked[name] = ("%s", name) if is_text else ("%lld", f"(long long)({name})")
        return asked


def exports(library):
    """{symbol: version} for what a library defines."""
    lines = run("nm", "-D", "--defined-only", "--with-symbol-versions", library).splitlines()
    symbols = (line.split()[2].partition("@@") for line in lines if line.split()[1] != "A")
    return {name: version for name, _, version in symbols}
