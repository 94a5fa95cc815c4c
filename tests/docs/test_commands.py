import re
from pathlib import Path

from lastro_cli.main import _LazyCommands

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *ROOT.glob("docs/*.md")]
SIGNED_TITLES = {"masked account v1"}  # docs/log.md quotes it. It only looks like a command.


def command_lines(page):
    """Those that start a line of a code block, or a code span, without their comments."""
    text = page.read_text("utf-8")
    blocks = "".join(re.findall(r"```sh\n(.*?)```", text, re.DOTALL))
    return re.findall(r"^ *lastro ([^#\n]+)", blocks, re.M) + re.findall(r"`lastro ([^`]+)`", text)


def unknown_words(line, commands):
    first, *words = line.split()
    if first.startswith("--"):
        return []
    command = commands.get_command(None, first)
    if command is None:
        return [first]
    while getattr(command, "commands", None) and words and re.fullmatch(r"[a-z][a-z-]*", words[0]):
        name = words.pop(0)
        if name not in command.commands:
            return [name]
        command = command.commands[name]
    options = {name for each in command.params for name in (*each.opts, *each.secondary_opts)}
    return [name for name in re.findall(r"--[a-z-]+", line) if name not in {*options, "--help"}]


def test_every_command_and_option_in_the_manual_exists():
    commands = _LazyCommands()
    unknown = [
        (page.name, line, word)
        for page in PAGES
        for line in command_lines(page)
        if line not in SIGNED_TITLES
        for word in unknown_words(line, commands)
    ]
    assert unknown == []
