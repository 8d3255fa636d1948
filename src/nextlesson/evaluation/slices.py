"""Groups of test queries, by history length and by attribute, that are reported separately."""

from dataclasses import dataclass

import numpy as np

from nextlesson.data.arrays import Bools
from nextlesson.evaluation.test_set import TestSet

MIN_LEARNERS = 5  # a smaller group's figure would be about individuals
MAX_VALUES = 12


@dataclass(frozen=True)
class Slice:
    by: str
    name: str
    learners: int
    mask: Bools  # by query


def slices_of(test_set: TestSet) -> list[Slice]:
    learners, lengths = test_set.learners, test_set.batch.queries.histories.lengths

    def large_enough(by: str, groups: dict[str, Bools]) -> list[Slice]:
        found = [Slice(by, name, len(np.unique(learners[mask])), mask) for name, mask in groups.items()]
        return [each for each in found if each.learners >= MIN_LEARNERS]

    is_short = (lengths > 0) & (lengths < 5)
    by_length = {"no history": lengths == 0, "1 to 4 events": is_short, "5 or more events": lengths >= 5}
    slices, schema, values = large_enough("history", by_length), test_set.log.schema, test_set.batch.queries.attributes
    counts = np.bincount(values.tokens[values.tokens >= 0], minlength=len(schema.tokens))
    for attribute in schema.categories:
        tokens = {value: schema.tokens[attribute.name, value] for value in attribute.values}
        commonest = sorted(tokens.items(), key=lambda pair: -counts[pair[1]])[:MAX_VALUES]
        groups = {value: (values.tokens == token).any(axis=1) for value, token in commonest}
        groups["(not given)"] = test_set.learner_table[attribute.name].is_null().to_numpy()
        slices += large_enough(attribute.name, groups)
    for attribute, numbers in zip(schema.numbers, values.numbers.T, strict=True):
        mean = f"{attribute.mean:.3g}"
        groups = {f"under {mean}": numbers < 0, f"{mean} or more": numbers >= 0, "(not given)": np.isnan(numbers)}
        slices += large_enough(attribute.name, groups)
    return slices
