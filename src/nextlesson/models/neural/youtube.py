"""YouTube's candidate generator, as the sequence paper compares with it: the plain average of the history alone."""

from nextlesson.models.neural.deep_sequence import DeepSequence


class YouTube(DeepSequence):
    averages = 1
