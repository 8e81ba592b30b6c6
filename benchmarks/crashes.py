"""Kills a Kafka-fed trainer again and again, and compares its counts with an unbroken run's."""

import argparse
import sys
import tempfile
from pathlib import Path

from rigs.crashing import crash_repeatedly, run, totals, true_totals, zipf_lines
from rigs.kafka_broker import Broker


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=30)
    parser.add_argument("--records", type=int, default=500_000)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()

    lines = zipf_lines(args.records, args.seed, words=200_000)
    with tempfile.TemporaryDirectory() as scratch, Broker(scratch) as broker:
        crashed, unbroken = Path(scratch, "crashed"), Path(scratch, "unbroken")
        broker.create("text", partitions=2)
        torn = crash_repeatedly(broker, "text", crashed, lines, args.kills, args.seed)
        source = ["--kafka", broker.address, "--topic", "text", "--until-end"]
        run("train", "--model", unbroken, *source)
        results = {
            "input": true_totals(lines),
            "unbroken run": totals(unbroken),
            "crashed run": totals(crashed),
        }

    print(f"{args.kills} kills, {torn} of them during a checkpoint, and one broker restart.")
    print("The newest checkpoint opened after each.")
    print(f"{'':14}{'tokens':>12}{'records':>10}{'words':>9}{'wrong counts':>14}")
    true_counts = results["input"][2]
    for name, (tokens, records, counts) in results.items():
        wrong = sum(counts.get(word) != true_counts.get(word) for word in counts | true_counts)
        print(f"{name:14}{tokens:12,}{records:10,}{len(counts):9,}{wrong:14,}")
    sys.exit(any(result != results["input"] for result in results.values()))


if __name__ == "__main__":
    main()
