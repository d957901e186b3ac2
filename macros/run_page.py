"""Run the `bash` and `python` blocks of a page of the manual, in order, in the current folder.

    python macros/run_page.py docs/batch.md [--then CODE]
    python macros/run_page.py --update docs/tutorials/dalitz.md

A block can use the names and the files of those before it. `--then` runs further Python code with
those names, such as a test's assertions. `--update` works in a temporary folder, and then rewrites
what the page shows of its own results:

- a `text` block right after a code block gets what that code printed;
- a picture images/PAGE_NAME.png gets the file NAME.png that the code wrote, in any subfolder.
"""

import argparse
import io
import os
import re
import subprocess
import sys
import tempfile
from contextlib import chdir, redirect_stdout
from pathlib import Path

from PIL import Image

DATA = Path(__file__).resolve().parents[1] / "data"
BLOCK = re.compile(
    r"^```(?P<language>python|bash)\n(?P<code>.*?)^```$(?:\n\n```text\n(?P<output>.*?)^```$)?",
    re.MULTILINE | re.DOTALL,
)
# Pictures are stored no larger than a page shows them, and with a palette, to keep the clone small.
PIXELS_OF_PANEL, DOTS_OF_PANEL = 560, 1600


def run_block(block: re.Match[str], page: Path, names: dict[str, object]) -> str:
    """Return what it printed."""
    if block["language"] == "bash":
        command = ["bash", "-e", "-o", "pipefail", "-c", block["code"]]
        return subprocess.run(command, check=True, stdout=subprocess.PIPE, encoding="utf-8").stdout
    # Blank lines make a traceback name the line of the page.
    padded = "\n" * block.string.count("\n", 0, block.start("code")) + block["code"]
    with redirect_stdout(io.StringIO()) as printed:
        exec(compile(padded, page, "exec"), names)
    return printed.getvalue()


def run(page: Path, then: str) -> str:
    """Return the page with the present output of its blocks."""
    names: dict[str, object] = {"__name__": "__main__"}

    def with_output(block: re.Match[str]) -> str:
        printed = run_block(block, page, names)
        print(printed, end="", flush=True)
        if block["output"] is None:
            return block[0]
        return block.string[block.start() : block.start("output")] + printed + "```"

    text = BLOCK.sub(with_output, page.read_text(encoding="utf-8"))
    exec(then, names)
    return text


def store_pictures(page: Path, text: str) -> None:
    for target, name in re.findall(rf"\]\((images/{page.stem}_(\w+\.png))\)", text):
        (written,) = Path().rglob(name)
        picture = Image.open(written).convert("RGB")
        if picture.info["dpi"][0] > 150:  # A report's plot, made to fill a slide.
            width = picture.width * PIXELS_OF_PANEL // DOTS_OF_PANEL
            picture.thumbnail((width, picture.height), Image.Resampling.LANCZOS)
        picture.quantize(dither=Image.Dither.NONE).save(page.parent / target, optimize=True)


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("page", type=lambda text: Path(text).resolve())
    parser.add_argument("--then", default="")
    parser.add_argument("--update", action="store_true")
    asked = parser.parse_args()
    os.environ["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    os.environ["MPLBACKEND"] = "Agg"
    if not asked.update:
        run(asked.page, asked.then)
        return
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        Path("data").symlink_to(DATA)
        text = run(asked.page, asked.then)
        store_pictures(asked.page, text)
    asked.page.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
