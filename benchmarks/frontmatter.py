"""Time three ways of parsing the frontmatter of the 1,500 tasks and lessons of benchmarks/context.py.

    .venv/bin/python benchmarks/frontmatter.py

Each figure is the median processor time of five rounds.
"""

import time
from statistics import median

import yaml as pyyaml
from context import files

from agentshelf.text import plain_yaml, yaml


def with_libyaml(source):
    """The two passes of `text.yaml`, one to refuse aliases and deep nesting and one to build, in PyYAML's C parser."""
    list(pyyaml.parse(source, pyyaml.CBaseLoader))
    pyyaml.compose(source, pyyaml.CBaseLoader)


def main():
    sources = [text.split("---\n")[1] for _, text in files() if text.startswith("---\n")]
    for name, parse in {"text.plain_yaml": plain_yaml.parse, "text.yaml": yaml.parse, "LibYAML": with_libyaml}.items():
        rounds = []
        for _ in range(5):
            start = time.process_time()
            for source in sources:
                parse(source)
            rounds.append(time.process_time() - start)
        print(f"{name:<20}{median(rounds) * 1000:8.0f} ms for {len(sources):,} files")


if __name__ == "__main__":
    main()
