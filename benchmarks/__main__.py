"""`python -m benchmarks [NAME ...]`: runs each in a process of its own, into build/bench.json."""

import json
import os
import subprocess
import sys
from dataclasses import asdict
from importlib import import_module
from pathlib import Path

BUILD = Path(__file__).resolve().parents[1] / "build"
NAMES = [
    *("scans", "faces", "face_speed", "face_quality", "face_decisions"),
    *("palms", "hands", "fingers", "finger_extraction", "slaps", "files"),
    *("index_paper", "filter_bank", "decisions", "real_searches"),
    *("slips", "large_decisions"),
    *("million", "enrollment", "dedup", "commands", "cluster", "http", "desk"),
]


def run_one(name: str) -> None:
    """Run a module, and put its rows in place of those that it gave last time."""
    rows = []
    for result in import_module(f"benchmarks.{name}").run():
        figures = f"{result.ours:.4g} {result.unit}; {result.against}: {result.peer:.4g}"
        print(f"{result.name}: {figures}; ratio {result.ratio:.3g}", flush=True)
        rows.append(asdict(result) | {"ratio": result.ratio, "benchmark": name})
    output = BUILD / "bench.json"
    earlier = json.loads(output.read_text()) if output.exists() else []
    kept = [row for row in earlier if row["benchmark"] != name]
    BUILD.mkdir(exist_ok=True)
    output.write_text(json.dumps(kept + rows, indent=1, default=float))


def main(names: list[str]) -> int:
    if unknown := set(names) - set(NAMES):
        sys.exit(f"no benchmark is named {', '.join(unknown)}; there are {', '.join(NAMES)}")
    # A pinned OpenBLAS kernel would slow the peers.
    environment = {k: v for k, v in os.environ.items() if not k.startswith("OPENBLAS_")}
    failed = []
    for name in names or NAMES:
        print(f"\n== {name}", flush=True)
        code = f"from benchmarks.__main__ import run_one; run_one({name!r})"
        if subprocess.run([sys.executable, "-c", code], env=environment).returncode:
            failed.append(name)
    if failed:
        print(f"failed: {', '.join(failed)}", file=sys.stderr)
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
