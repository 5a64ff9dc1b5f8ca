"""`python -m benchmarks [TOPIC[:TABLE] ...]` prints each topic's tables as Markdown."""

import sys
from importlib import import_module

from benchmarks.harness import Skipped

TOPICS = (
    "segment",
    "optimizers",
    "recipes",
    "counts",
    "spatial",
    "regions",
    "edges",
    "grouping",
    "streaming",
    "startup",
    "gpu",
)


def main(requests: list[str]) -> None:
    for request in requests or TOPICS:
        topic, _, only = request.partition(":")
        if topic not in TOPICS:
            sys.exit(f"No topic {topic!r}; choose from {', '.join(TOPICS)}.")
        print(f"## {topic}\n", flush=True)
        for table in import_module(f"benchmarks.{topic}").TABLES:
            if only in ("", table.__name__):
                try:
                    print(table(), flush=True)
                except Skipped as reason:
                    print(f"Skipped {table.__name__}: {reason}.\n", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
