"""Sends text to a Kafka topic, which it makes if need be.

producer.py HOST:PORT TOPIC      Python's language reference, if the topic is new
producer.py HOST:PORT TOPIC -    the lines of stdin
"""

import sys
from pydoc_data.topics import topics

from kafka import KafkaAdminClient, KafkaProducer


def main(address, topic, *from_stdin):
    with KafkaAdminClient(bootstrap_servers=address, bootstrap_timeout_ms=120_000) as admin:
        is_new = topic not in admin.list_topics()
        if is_new:
            admin.create_topics({topic: {"num_partitions": 3, "replication_factor": 1}})
            admin.wait_for_topics([topic])
    paragraphs = [part.encode() for page in topics.values() for part in page.split("\n\n")]
    records = sys.stdin.buffer if from_stdin else paragraphs if is_new else []

    producer = KafkaProducer(bootstrap_servers=address, linger_ms=20)
    sent, failures = 0, []
    for record in filter(None, (b" ".join(record.split()) for record in records)):
        producer.send(topic, record).add_errback(failures.append)
        sent += 1
        if sent % 10_000 == 0:  # the producer's queue has no bound of its own
            producer.flush()
    producer.flush()
    producer.close()
    if failures:
        sys.exit(f"{len(failures)} of {sent} records were not delivered: {failures[0]}")
    print(f"Sent {sent} records to {topic}.")


if __name__ == "__main__":
    if len(sys.argv) < 3 or sys.argv[3:] not in ([], ["-"]):
        sys.exit(__doc__)
    main(*sys.argv[1:])
