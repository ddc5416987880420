"""Time the fit and the certificate of every test node of one split, on one core."""

import click

from labpoison_certify import certify


@click.command(help=__doc__)
@click.option("--dataset", default="cora-ml", show_default=True)
def main(dataset: str) -> None:
    certify("demo:nodes=60", attack="none", splits=1, jobs=1)  # Imports are not part of the time.
    for row in certify(dataset, attack="none", splits=1, jobs=1).report.rows:
        print(f"{row.defense:24} {row.defense_seconds:6.2f} s")


if __name__ == "__main__":
    main()
