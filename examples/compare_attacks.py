"""Compare a configured attack with two named ones, from Python."""

from labpoison_core import evaluate
from labpoison_linear.attacks import SGCBin

report = evaluate("demo", attack=["random", "sgc", SGCBin(ridge=1.0)], budget="10%", quick=True)
for line in report.summary:
    print(f"{line.attack:20} {line.clean_accuracy:.1%} -> {line.accuracy:.1%} (quick protocol)")
