"""Runs the libFuzzer targets, each on a corpus that is kept under build/. docs/development.md has the options."""

import os
import subprocess

from harness.build import Build, chosen_pg_config
from harness.environment import BUILD, CHECKOUT, run_main

FLAGS = "-O1 -g1 -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all -Wno-unknown-warning-option"
COMMON_OPTIONS = ["-timeout=20", "-verbosity=0", "-print_final_stats=1"]
TARGETS = {
    "text": ["-max_len=512", "-len_control=10", f"-dict={CHECKOUT}/test/fuzz/text.dict"],
    "segment": ["-max_len=16384", "-len_control=0"],
}


def main() -> int:
    seconds = int(os.environ.get("DURATION") or 60)
    build = Build(chosen_pg_config(), "CXX=clang++", f"OPTIMIZE={FLAGS}")
    failed = []
    for name, options in TARGETS.items():
        if os.environ.get("ONLY", "") not in name:
            continue
        corpus = BUILD / "fuzz" / name
        corpus.mkdir(parents=True, exist_ok=True)
        command = [build.program(f"{name}_fuzzer"), f"-max_total_time={seconds}", *COMMON_OPTIONS, *options]
        if subprocess.run([*command, f"-artifact_prefix={corpus}-", corpus]).returncode != 0:
            failed.append(name)
    print(f"Faults found in: {', '.join(failed)}." if failed else "No faults found.")
    return 1 if failed else 0


run_main(main)
