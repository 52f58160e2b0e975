"""The pages of the manual, and the code in them.

As a script, it writes their C++ blocks as one program, to the file that is named.
"""

import re
import sys
from pathlib import Path

from programs import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
# Their C++ is whole programs or needs other libraries, and has tests of its own.
BUILT_ELSEWHERE = {"README.md", "bridges.md", "installing.md"}


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def find_blocks(text, language):
    return re.finditer(rf"```{language}\n(.*?)```", text, re.DOTALL)


def blocks(page, language):
    return [found[1] for found in find_blocks(page.read_text("utf-8"), language)]


def class_of(page, name):
    """Each block is a scope within the last, so it may use or hide those names."""
    text = page.read_text("utf-8")
    scopes = []
    for found in find_blocks(text, "cpp"):
        line = text.count("\n", 0, found.start(1)) + 1
        scopes.append(f'{{\n#line {line} "{name_of(page)}"\n{found[1]}')
    body = "".join(scopes) + "}" * len(scopes)
    method = f"absl::Status Run() {{\n{body}\nreturn absl::OkStatus();\n}}"
    return f"struct {name} : ManualContext {{\n{method}\n}};\n"


def program():
    pages = [p for p in PAGES if p.name not in BUILT_ELSEWHERE and blocks(p, "cpp")]
    classes = [class_of(page, f"Page{i}") for i, page in enumerate(pages)]
    runs = [f'RunPage<Page{i}>("{name_of(page)}")' for i, page in enumerate(pages)]
    return (
        '#include "tests/cli/manual_context.h"\n// NOLINTBEGIN\n'
        + "".join(classes)
        + f"int main() {{ return {' && '.join(runs)} ? 0 : 1; }}\n// NOLINTEND\n"
    )


if __name__ == "__main__":
    out, text = Path(sys.argv[1]), program()
    # A change to the prose alone then seldom costs a compile.
    if not out.exists() or out.read_text("utf-8") != text:
        out.write_text(text, "utf-8")
