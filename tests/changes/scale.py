"""A spec of many namespaces and queues, and the frontend's own count of what they cost."""

from collections import Counter

import requests
from prometheus_client.parser import text_string_to_metric_families

QUEUES_EACH = 10


def many(namespaces):
    queues = [
        {"name": f"queue-{number}", "partitions": 1, "fairness": number % 2 == 0, "rateLimit": number + 1}
        for number in range(QUEUES_EACH)
    ]
    return [
        {
            "name": f"team-{number}",
            "searchAttributes": {"Customer": "Keyword"},
            "queues": [dict(each) for each in queues],
        }
        for number in range(namespaces)
    ]


def counted(cluster, metric):
    """One of the frontend's counters, by operation."""
    with cluster.target.connect() as endpoints:
        lines = requests.get(endpoints.metrics[0], timeout=300).text.splitlines()
    own = "".join(f"{line}\n" for line in lines if line.startswith(f"{metric}{{"))
    totals = Counter()
    for family in text_string_to_metric_families(own):
        for sample in family.samples:
            if sample.labels["service_name"] == "frontend":
                totals[sample.labels["operation"]] += int(sample.value)
    return totals
